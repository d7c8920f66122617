# tasks.jl COUNT MICROSECONDS: prints the seconds, and the CPU seconds, that so many tasks take.
@noinline function burn(steps)
    x = 0.0
    for _ in 1:steps
        x = sqrt(x + 1.0)
    end
    return x
end

function spawn_all(count, steps)
    for _ in 1:count÷1000
        foreach(wait, [Threads.@spawn burn(steps) for _ in 1:1000])
    end
end

cpu_seconds() = ccall(:clock, Clong, ()) / 1e6

function main(count, steps)
    spawn_all(1000, steps)
    GC.gc()
    cpu = cpu_seconds()
    seconds = @elapsed spawn_all(count, steps)
    println(seconds, " ", cpu_seconds() - cpu)
end

const STEPS_PER_MICROSECOND = 200 # roughly, on any recent CPU
main(parse(Int, ARGS[1]), parse(Int, ARGS[2]) * STEPS_PER_MICROSECOND)
