# Two workers do 3:1 of the same work while the master waits. Prints their process ids.
using Distributed
addprocs(2)

# The ccalls have it compiled even under --compile=min.
@everywhere function crunch(seconds)
    stop, state = ccall(:clock, Clong, ()) + 1e6 * seconds, UInt(1)
    while ccall(:clock, Clong, ()) < stop
        for i in 1:1_000_000
            state = state * 0x5851f42d4c957f2d ⊻ (state >> 7)
        end
    end
    return state
end

fetch.([remotecall(crunch, 2, 1.2), remotecall(crunch, 3, 0.4)])
println(join((remotecall_fetch(getpid, id) for id in workers()), " "))
