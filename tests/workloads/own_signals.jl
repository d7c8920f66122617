# Uses all of Julia's own signals: its profiler, GC safepoints, stack overflows and small tasks.
using LinearAlgebra, Profile

@noinline function churn(n)
    total = 0
    for i in 1:n
        total += length(string(i))
    end
    return total
end

@noinline overflow(n) = overflow(n + 1) + 1
overflows() = try
    Base.invokelatest(overflow, 1)
    false
catch problem
    problem isa StackOverflowError
end

@noinline function in_small_task(n)
    x = 0.0
    for _ in 1:n
        x = sqrt(x + 1)
    end
    return x
end

@profile foreach(wait, [Threads.@spawn(churn(500_000)) for _ in 1:2])
profiled = !isempty(Profile.fetch())
caught = all(fetch(Threads.@spawn overflows()) for _ in 1:4)
small = fetch(schedule(Task(() -> in_small_task(30_000_000), 128 * 1024))) > 1

BLAS.set_num_threads(2)
matrix = ones(1000, 1000)
product = sum(sum(matrix * matrix) for _ in 1:4)
println(profiled, " ", caught, " ", small, " ", product == 4e9)
