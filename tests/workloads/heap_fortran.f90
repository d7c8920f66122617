! Allocates 100 arrays of 8,000 bytes.
subroutine makes_arrays(total)
  real(8) :: total
  real(8), allocatable :: numbers(:)
  integer :: i
  do i = 1, 100
    allocate(numbers(1000))
    call random_number(numbers)
    total = total + numbers(i)
    deallocate(numbers)
  end do
end subroutine

program main
  real(8) :: total = 0
  call makes_arrays(total)
  print *, total > 0
end program
