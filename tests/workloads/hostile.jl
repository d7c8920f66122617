# Threads that take every lock which an in-process profiler could deadlock on.
using Libdl

function load(rounds)
    return count(1:rounds) do _
        library = dlopen("libm.so.6")
        found = dlsym(library, :cos) != C_NULL
        dlclose(library)
        found
    end
end

evaluate(rounds) = sum(i -> Base.invokelatest(@eval(x -> x + $i), 1), 1:rounds)

function throw_many(rounds)
    return sum(1:rounds) do i
        try
            error("number $i")
        catch caught
            length(caught.msg)
        end
    end
end

collect_often(rounds) = sum(i -> (GC.gc(i % 8 == 0); length(zeros(1000))), 1:rounds)

tasks = [
    Threads.@spawn(load(20_000)),
    Threads.@spawn(evaluate(60)),
    Threads.@spawn(throw_many(2_000)),
    Threads.@spawn(collect_often(16)),
]
println(fetch.(tasks))
