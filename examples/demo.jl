# A small program with several kinds of cost: a numeric loop, garbage, dynamic dispatch and BLAS.
using LinearAlgebra

@inline laplacian(u::Matrix{Float64}, i::Int, j::Int)::Float64 =
    u[i-1, j] + u[i+1, j] + u[i, j-1] + u[i, j+1] - 4u[i, j]

function diffuse!(u::Matrix{Float64}, steps::Int)::Float64
    for _ in 1:steps, j in 2:size(u, 2)-1, i in 2:size(u, 1)-1
        u[i, j] += 0.2 * laplacian(u, i, j)
    end
    return sum(u)
end

function count_words(count::Int)::Int
    seen = Dict{String,Int}()
    for i in 1:count
        word = string("word", i % 5000)
        seen[word] = get(seen, word, 0) + 1
    end
    return length(seen)
end

function sum_untyped(values::Vector{Any}, rounds::Int)
    total = 0
    for _ in 1:rounds, value in values
        total += value
    end
    return total
end

power(a::Matrix{Float64}, count::Int)::Float64 = sum(_ -> norm(a * a), 1:count)

BLAS.set_num_threads(1)
diffuse!(rand(500, 500), 800)
count_words(4_000_000)
sum_untyped(Any[isodd(i) ? i : i / 2 for i in 1:1000], 50_000)
power(rand(500, 500), 40)
println("demo finished")
