# Calls Intel's library as bindings do, through its table of function pointers, and the agent's
# own functions for tasks that yield. The argument is libittnotify, linked as a shared library.
using Libdl

const itt = dlopen(ARGS[1])
const agent = dlopen(ENV["AUGER_LIBRARY"])
slot(name) = unsafe_load(Ptr{Ptr{Cvoid}}(dlsym(itt, "__itt_$(name)_ptr__3_0")))
const Id = NTuple{3,UInt64}
const Handle = Ptr{Cvoid}

function cpu_seconds()
    now = Ref((0, 0))
    ccall(:clock_gettime, Cint, (Cint, Ref{Tuple{Int,Int}}), 3, now)
    now[][1] + now[][2] / 1e9
end

@noinline function shared_work(seconds)
    stop, x = cpu_seconds() + seconds, 0.5
    while cpu_seconds() < stop
        for _ in 1:50_000
            x = 3.9x * (1 - x)
        end
    end
    x
end

@noinline warm_up(seconds) = shared_work(seconds) + 1

function itt_task(name, seconds)
    domain = ccall(slot("domain_create"), Handle, (Cstring,), "julia")
    text = ccall(slot("string_handle_create"), Handle, (Cstring,), name)
    id = Id((1, 0, 0))
    ccall(slot("task_begin_overlapped"), Cvoid, (Handle, Id, Id, Handle), domain, id, id, text)
    shared_work(seconds)
    ccall(slot("task_end_overlapped"), Cvoid, (Handle, Id), domain, id)
end

function stack_bounds()
    bounds = [Ref(UInt(0)) for _ in 1:4]
    ccall(:jl_active_task_stack, Cvoid, (Any, Ref{UInt}, Ref{UInt}, Ref{UInt}, Ref{UInt}),
          current_task(), bounds[1], bounds[2], bounds[3], bounds[4])
    bounds[3][], bounds[4][]
end

@noinline in_ping(seconds) = shared_work(seconds) + 2
@noinline in_pong(seconds) = shared_work(seconds) + 3
@noinline in_none(seconds) = shared_work(seconds) + 4

function take_turns(work, name, seconds)
    low, high = stack_bounds()
    isempty(name) ||
        ccall(dlsym(agent, :auger_agent_task_begin), Cvoid, (Cstring, UInt, UInt), name, low, high)
    for _ in 1:50
        work(seconds / 50)
        yield()
    end
    isempty(name) || ccall(dlsym(agent, :auger_agent_task_end), Cvoid, (UInt,), low)
end

function main(scale)
    itt_task("three", 0.3scale)
    itt_task("one", 0.1scale)
    @sync for (work, name) in ((in_ping, "ping"), (in_pong, "pong"), (in_none, ""))
        Threads.@spawn take_turns(work, name, 0.1scale)
    end
end

warm_up(0.1)
main(0.0)
ccall(slot("resume"), Cvoid, ())
main(1.0)
ccall(slot("pause"), Cvoid, ())
