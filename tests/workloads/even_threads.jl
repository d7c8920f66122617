# A serial section, then a loop in which each of two threads computes for the same CPU time.
function thread_seconds()
    time = zeros(Clong, 2)
    ccall(:clock_gettime, Cint, (Cint, Ptr{Clong}), 3, time) # CLOCK_THREAD_CPUTIME_ID
    return time[1] + time[2] / 1e9
end
@noinline function burn(seconds)
    until = thread_seconds() + seconds
    total = 0.0
    while thread_seconds() < until
        total += sum(sin, 1:100_000)
    end
    return total
end
prepare() = sum(cbrt, 1:20_000_000)
function solve()
    Threads.@threads :static for _ in 1:2
        burn(0.4)
    end
end
prepare()
solve()
