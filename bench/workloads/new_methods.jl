# Compiles as many small methods as the argument says. Each is on the stack for about a millisecond,
# so that most are sampled.
@noinline function spin(steps::Int)::Nothing
    x = 1.0
    for _ in 1:steps
        x = sqrt(x + 2)
    end
    Base.donotdelete(x)
end

function main(count::Int)::Nothing
    for i in 1:count
        method = @eval $(Symbol(:method, i))(steps::Int) = (spin(steps); nothing)
        Base.invokelatest(method, 100_000)
    end
end

main(parse(Int, ARGS[1]))
