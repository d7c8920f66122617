# Work with a known answer, for the tests of the Julia package.
thread_seconds() = (now = Ref((0, 0)); ccall(:clock_gettime, Cint, (Cint, Ptr{Cvoid}), 3, now); now[][1] + now[][2] / 1e9)

@inline function step(x)
    return x * 0.999 + sqrt(x)
end

@noinline function burn(seconds::Float64)
    x, deadline = 1.0, thread_seconds() + seconds
    while thread_seconds() < deadline
        for _ in 1:50_000
            x = step(x)
        end
    end
    return x
end

@noinline heavy(seconds) = burn(seconds) + 1
@noinline light(seconds; scale=1) = burn(seconds) * scale

function solve(tenths::Int)
    third = map(part -> heavy(0.075 * part), [tenths])
    return third[1] + light(0.025 * tenths; scale=2) > 0
end

mutable struct Cell
    content::NTuple{7,Float64}
end

const KEPT = Ref{Any}()

@noinline function allocate(count::Int)
    for i in 1:count
        KEPT[] = Cell(ntuple(_ -> Float64(i), 7))
    end
end
