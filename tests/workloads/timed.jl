# Prints the compile and GC seconds that @time would, for one stretch of work under `measured`.
function churn(rounds)
    kept = Vector{Any}(undef, 300_000)
    for round in 1:rounds, i in eachindex(kept)
        kept[i] = Ref(round)
    end
    return kept
end

function compile_many(count)
    for k in 1:count
        f = @eval x -> sum(abs2, map(y -> y * $k, x)) + length(string(x))
        Base.invokelatest(f, [1.0])
    end
end

@noinline function measured(work, size)
    Base.cumulative_compile_timing(true)
    compile, gc = Base.cumulative_compile_time_ns()[1], Base.gc_time_ns()
    cpu, wall = ccall(:clock, Clong, ()), time_ns()
    Base.invokelatest(work, size)
    cpu, wall = (ccall(:clock, Clong, ()) - cpu) * 1000, time_ns() - wall
    compile, gc = Base.cumulative_compile_time_ns()[1] - compile, Base.gc_time_ns() - gc
    println(work, " ", compile, " ", gc, " ", cpu, " ", wall)
end

measured(compile_many, 25)
measured(churn, 100)
