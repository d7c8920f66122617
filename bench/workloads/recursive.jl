# Prints the seconds that one round of a recursive kernel takes. A round spans many samples, and
# the fastest tenth of the rounds is what the machine's other tenants disturbed least.
# Arguments: rounds, and optionally a rate for Julia's own profiler.
using Profile

@noinline fib(n::Int)::Int = n < 2 ? n : fib(n - 1) + fib(n - 2)

function round_seconds(rounds::Int)::Float64
    times = [@elapsed Base.donotdelete(fib(Base.compilerbarrier(:const, 32))) for _ in 1:rounds]
    return sort!(times)[1+rounds÷10]
end

function main(rounds::Int, rate::Int)::Float64
    rate == 0 && return round_seconds(rounds)
    Profile.init(; n = 10^7, delay = 1 / rate)
    return @profile round_seconds(rounds)
end

println(main(parse(Int, ARGS[1]), parse(Int, get(ARGS, 2, "0"))))
