# The waits of waits.c under Julia callers, and then Julia's own. It prints how long each took.
using LinearAlgebra
const library = "./waits.so"
const unit = parse(Float64, ARGS[1])

@noinline function computing(seconds)
    stop = time() + seconds
    while time() < stop end
end
@noinline sleeping(seconds) = (@ccall usleep(round(Cuint, seconds * 1e6)::Cuint)::Cint; nothing)
@noinline locking(seconds) = seconds > 0 ? (@ccall library.on_mutex()::Cvoid) : nothing
@noinline reading(seconds) = seconds > 0 ? (@ccall library.on_pipe()::Cvoid) : nothing
@noinline task_sleep(seconds) = (sleep(seconds); nothing)
@noinline subprocess(seconds) = (run(`sleep $seconds`); nothing)

function timed(f, seconds)
    elapsed = @elapsed f(seconds)
    seconds > 0 && println(f, " ", elapsed)
end

function phases(seconds)
    timed(computing, seconds)
    timed(sleeping, 2seconds)
    seconds > 0 && @ccall library.start_holder(seconds::Cdouble)::Cvoid
    timed(locking, seconds)
    timed(reading, seconds)
    timed(task_sleep, seconds)
    timed(subprocess, seconds)
end

@noinline measured(seconds) = (phases(seconds); nothing)

ones(200, 200) * ones(200, 200)
println(devnull, computing, " ", 1.0)
phases(0.0)
measured(unit)
