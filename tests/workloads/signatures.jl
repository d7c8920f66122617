# Runs each kind of method that has a signature, and ends a moment after the last call. Given an
# argument, it compiles them all first and then waits for a recorder.
@noinline function kernel(values, rounds) # kernel
    total = zero(eltype(values))
    for _ in 1:rounds, value in values
        total += value / (total + 2) # division
    end
    return total
end

@noinline function solve!(values; tol=0.5)
    return values[1] = kernel(values, 10_000) + tol
end

function holder(values)
    each = @noinline value -> kernel([value], 10_000_000) + 1 # closure
    return each(values[1])
end

function threaded(values)
    Threads.@threads for i in 1:2
        values[i] = kernel(values, 5_000) + 1
    end
end

@generated function generated(x) # generated
    return :(x + $(kernel(fill(rand(), 1000), 10_000)))
end

function work()
    kernel(ones(1000), 10_000)
    solve!(ones(Float32, 1000); tol=0.1)
    holder([1.0])
    threaded(ones(1000))
    return kernel(ones(ComplexF64, 1000), 2_000)
end

if !isempty(ARGS)
    work()
    println("ready")
    readline()
    work()
    println("done")
    readline()
end
generated(1.0)
@time kernel(ones(1000), 10_001) # timed
work()
