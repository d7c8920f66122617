! Burns time in a module procedure, and in one that it contains.
module solver
contains
  subroutine relax(x)
    real(8) :: x, now
    now = 0
    do while (now < 0.1)
      call sweep()
      call cpu_time(now)
    end do
  contains
    subroutine sweep()
      integer :: i
      do i = 1, 100000
        x = sqrt(x + 2)
      end do
    end subroutine
  end subroutine
end module

program names
  use solver
  real(8) :: x = 1
  call relax(x)
  print *, x
end program
