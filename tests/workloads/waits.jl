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

seconds_in_run_queue() = @ccall library.seconds_in_run_queue()::Cdouble

# Prints as timed.h does.
function timed(f, seconds)
    queued, date = seconds_in_run_queue(), time()
    elapsed = @elapsed f(seconds)
    queued = seconds_in_run_queue() - queued
    seconds > 0 && println(f, " ", date, " ", elapsed, " ", queued)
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
println(devnull, computing, " ", 1.0, " ", 1.0, " ", 1.0)
phases(0.0)
measured(unit)
# Without perf events, the last wait that was seen lasts until the thread is found to have ended.
@ccall usleep(200_000::Cuint)::Cint
