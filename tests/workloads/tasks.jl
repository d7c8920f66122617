# Tasks whose waits are known. It prints "NAME SECONDS" for what it measured of itself.
const MEASURED = Dict{Symbol,Float64}()
const MEASURING = Threads.SpinLock()

macro measured(name, expression)
    return quote
        seconds = @elapsed $(esc(expression))
        @lock MEASURING MEASURED[$name] = get(MEASURED, $name, 0.0) + seconds
    end
end

@noinline consumer(channel) = @measured :consumer take!(channel)
@noinline producer(channel) = @measured :producer put!(channel, 1)
@noinline contender(guard) = @measured :contender lock(() -> 1, guard)
@noinline reader(pipe) = @measured :reader read(pipe, UInt8)
@noinline parent(process) = @measured :parent wait(process)
@noinline joiner(task) = @measured :joiner wait(task)
@noinline napper(seconds) = @measured :napper sleep(seconds)

function park(seconds)
    empty, full, guard = Channel{Int}(0), Channel{Int}(1), ReentrantLock()
    pipe = Base.link_pipe!(Pipe(); reader_supports_async=true, writer_supports_async=true)
    put!(full, 0)
    lock(guard)
    tasks = [Threads.@spawn consumer(empty) for _ in 1:50]
    push!(tasks, Threads.@spawn(producer(full)), Threads.@spawn(contender(guard)), @async(reader(pipe)))
    push!(tasks, Threads.@spawn parent(run(`sleep $seconds`; wait=false)))
    joiner(Threads.@spawn napper(seconds))
    foreach(i -> put!(empty, i), 1:50)
    take!(full)
    unlock(guard)
    write(pipe, 0x01)
    foreach(wait, tasks)
end

# The call is not marked safe for the collector, so a collection must wait for its end.
@noinline function laggard(has_begun, seconds)
    has_begun[] = true
    @ccall usleep(round(Cuint, seconds * 1e6)::Cuint)::Cint
    return nothing
end

await(flag) = while !flag[]
    GC.safepoint()
    Libc.systemsleep(0.001)
end

@noinline function collector(has_begun)
    await(has_begun)
    before = Base.gc_num().total_time_to_safepoint
    GC.gc(false)
    MEASURED[:stall] = (Base.gc_num().total_time_to_safepoint - before) / 1e9
end

@noinline bystander(is_watching, is_over) = (is_watching[] = true; await(is_over))

function stall(seconds)
    is_watching, has_begun, is_over = (Threads.Atomic{Bool}(false) for _ in 1:3)
    Threads.@threads :static for role in 1:3
        role == 1 && (collector(has_begun); is_over[] = true)
        role == 2 && (await(is_watching); laggard(has_begun, seconds))
        role == 3 && bystander(is_watching, is_over)
    end
end

# Two tasks take two locks in turn, never one inside the other, which is no deadlock.
function alternate(seconds)
    guards, stop = (ReentrantLock(), ReentrantLock()), time() + seconds
    @sync for offset in 0:1
        Threads.@spawn while time() < stop
            foreach(i -> lock(yield, guards[mod1(i + offset, 2)]), 1:2)
        end
    end
end

# Ended tasks stay on Julia's lists until a collection, and there outnumber the one that waits.
@noinline veteran(event) = @measured :veteran wait(event)

function outnumber(seconds)
    event = Base.Event()
    waiting = @async veteran(event)
    yield()
    GC.enable(false)
    foreach(_ -> wait(@async nothing), 1:20_000)
    sleep(seconds)
    notify(event)
    wait(waiting)
    GC.enable(true)
end

park(0.0)
park(1.5)
stall(0.5)
alternate(0.6)
outnumber(0.5)
foreach(((name, seconds),) -> println(name, " ", seconds), MEASURED)
