# Compiles, allocates, runs tasks and calls BLAS, whose time two callers split 3:1.
using LinearAlgebra

function compile_many(count)
    total = 0.0
    for i in 1:count
        f = @eval x -> sum(sort!([sin(x * k) + $i for k in 1:20]; by = abs))
        total += Base.invokelatest(f, 1.0)
    end
    return total
end

function allocate(rounds)
    table = Dict{Int,Vector{Float64}}()
    for i in 1:rounds
        table[i % 5000] = fill(1.0 * i, 50)
    end
    return length(table)
end

@noinline multiply!(c, a) = (mul!(c, a, a); nothing)
@noinline often(c, a) = (multiply!(c, a); multiply!(c, a); multiply!(c, a); c[1])
@noinline seldom(c, a) = (multiply!(c, a); c[1])

function linear_algebra(rounds)
    a = ones(400, 400)
    c = similar(a)
    return sum(often(c, a) + seldom(c, a) for _ in 1:rounds)
end

@noinline in_task(n) = sum(i -> sqrt(i), 1:n)

BLAS.set_num_threads(1)
compile_many(6)
allocate(3_000_000)
fetch.([Threads.@spawn in_task(30_000_000) for _ in 1:4])
println(linear_algebra(80))
