# Ten seconds of Julia's CPU time, or the share of them that the argument gives: half compiling, then
# allocation and BLAS.
using LinearAlgebra

const SHARE = isempty(ARGS) ? 1.0 : parse(Float64, ARGS[1])

cpu_seconds()::Float64 = ccall(:clock, Clong, ()) / 1e6

function repeat_for(work::Function, seconds::Float64)::Nothing
    stop, round = cpu_seconds() + SHARE * seconds, 0
    while cpu_seconds() < stop
        work(round += 1)
    end
end

BLAS.set_num_threads(1)
repeat_for(5.0) do i
    f = @eval x -> sum(sort!([sin(x * k) + $i for k in 1:20]; by = y -> abs(y - $i)))
    Base.invokelatest(f, 1.0)
end
repeat_for(3.0) do i
    Dict(string(k) => fill(1.0 * i, 50) for k in 1:20_000)
end
repeat_for(2.0) do _
    a = rand(300, 300)
    a * a \ a
end
