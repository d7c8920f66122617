# Prints "ready", does the work that its argument names after a line of input, and ends.
@noinline area(side::Float64) = side > 1
@noinline area(side::Int) = side > 2
@noinline area(side::Float32) = side > 3
@noinline area(side::Int8) = side > 4
@noinline area(side::UInt) = side > 5
const SHAPES = Any[1.0, 2, 3.0f0, Int8(4), UInt(5)]

function steady(seconds)
    x, deadline = 1.0, time() + seconds
    while time() < deadline
        for _ in 1:100_000
            x = sqrt(x + 1)
        end
        for _ in 1:10_000, shape in SHAPES
            area(shape)
        end
    end
    return x
end

const HEAP = ARGS[1] == "heap" ? [fill(0x01, 2000) for _ in 1:2^21] : []
steady(0.01)
GC.gc()
println("ready")
readline()
if ARGS[1] == "loading"
    @eval using Pkg, REPL, SparseArrays, Test, Dates, Distributed, Statistics, SharedArrays
    @eval @testset "sparse" begin
        @test mean(sprand(50, 50, 0.1) * sprand(Float32, 50, 50, 0.1)) >= 0
    end
else
    steady(10.0)
end
