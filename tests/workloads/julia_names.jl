# Spends time in each kind of Julia function. Tests find lines by their trailing comments.
using LinearAlgebra

@inline function innermost(x)
    return sqrt(x) / (x + 1.5) # innermost
end
@inline middle(x) = innermost(x) * 1.0001 + 1.0 # middle
@inline function outer(x)
    y = middle(x) # outer
    return y
end

function chain!(state, n) # chain!
    x = state[]
    for _ in 1:n
        x = outer(x) # loop
    end
    state[] = x
end

function area(x::Float64, n) # area of a float
    for _ in 1:n
        x = sqrt(x + 2.0)
    end
    return x
end

function area(x::Int, n) # area of an integer
    for i in 1:n
        x = (x + i) % (i | 1021)
    end
    return x
end

function keywords(x; rounds = 1) # keywords
    for _ in 1:rounds
        x = sqrt(x + 2.0)
    end
    return x
end

function vectorized(values, rounds) # vectorized
    total = 0.0
    for _ in 1:rounds
        @inbounds @simd for i in eachindex(values)
            total += values[i] / (values[i] + 3.0) # vector body
        end
    end
    return total
end

function threaded(results, n) # threaded
    Threads.@threads for k in eachindex(results)
        x = 1.0
        for _ in 1:n
            x = sqrt(sqrt(x) + 2.0) # thread body
        end
        results[k] = x
    end
end

function with_closure(n)
    return map(1:2) do k # closure
        x = Float64(k)
        for _ in 1:n
            x = sqrt(x + 2.0)
        end
        x
    end
end

function both_ways(x, n) # both_ways
    for _ in 1:n
        x = sqrt(x + 2.0)
    end
    return x
end
inlining(x, n) = @inline both_ways(x, n)
calling(x, n) = @noinline both_ways(x, n)

function dynamic(items, rounds)
    total = 0
    for _ in 1:rounds, item in items
        total += isodd(item)::Bool
    end
    return total
end

generating(n) = sum(sin(i / n) for i in 1:n)

const N = 10^7
generating(N)
area(1.0, N)
area(1, N)
keywords(1.0; rounds = N)
vectorized(rand(1000), N ÷ 100)
threaded(zeros(2), N ÷ 2)
with_closure(N ÷ 2)
inlining(1.0, N)
calling(1.0, N)
dynamic(Any[1, Int8(2), 0x3, Int16(4), Int32(5)], N ÷ 10)
BLAS.set_num_threads(1)
rand(900, 900) * rand(900, 900)
chain!(Ref(1.0), 2N)
