# Prints the seconds that a recursive kernel takes. Arguments: rounds, and optionally a rate for
# Julia's own profiler.
using Profile

@noinline fib(n::Int)::Int = n < 2 ? n : fib(n - 1) + fib(n - 2)
kernel(rounds::Int)::Int = sum(i -> fib(33 + i % 2), 1:rounds)

function main(rounds::Int, rate::Int)::Float64
    kernel(1)
    rate == 0 && return @elapsed Base.donotdelete(kernel(rounds))
    Profile.init(; n = 10^7, delay = 1 / rate)
    @profile kernel(1)
    return @elapsed @profile Base.donotdelete(kernel(rounds))
end

println(main(parse(Int, ARGS[1]), parse(Int, get(ARGS, 2, "0"))))
