# The library through which a process speaks to its recorder.

using Base.Libc.Libdl: dlopen, dlsym

mutable struct Agent
    is_recording::Bool
    is_in_whole_run::Bool # of an `auger record` that started this process
    library::Ptr{Cvoid}
    task_begin::Ptr{Cvoid}
    task_end::Ptr{Cvoid}
    phase_begin::Ptr{Cvoid}
    phase_end::Ptr{Cvoid}
end

const AGENT = Agent(false, false, C_NULL, C_NULL, C_NULL, C_NULL, C_NULL)

agent_function(name::String)::Ptr{Cvoid} = dlsym(AGENT.library, "auger_agent_" * name)

"Whether a recorder is there to listen."
function join_recorder(path::String)::Bool
    if AGENT.library == C_NULL
        AGENT.library = dlopen(get(ENV, "AUGER_LIBRARY", path))
        AGENT.task_begin, AGENT.task_end = agent_function("task_begin"), agent_function("task_end")
        AGENT.phase_begin, AGENT.phase_end = agent_function("phase_begin"), agent_function("phase_end")
    end
    return ccall(agent_function("join"), Cint, (Ptr{UInt8},), C_NULL) != 0
end

function join_whole_run()::Nothing
    if isfile(get(ENV, "AUGER_LIBRARY", ""))
        AGENT.is_recording = AGENT.is_in_whole_run = join_recorder("")
    end
    return nothing
end

function tell_recorder(name::String)::Nothing
    AGENT.is_recording && ccall(agent_function(name), Cvoid, ())
    return nothing
end

hook_tasks()::Bool = ccall(agent_function("tasks"), Cint, (Cint,), true) != 0

sample_heap(wanted::Bool)::Bool = ccall(agent_function("heap"), Cint, (Cint,), wanted) != 0

# Under Yama, only an ancestor or a process named this way may read our memory.
function admit_reader(pid::Int)::Nothing
    PR_SET_PTRACER = 0x59616d61
    on_windows() || ccall(:prctl, Cint, (Cint, Culong...), PR_SET_PTRACER, pid, 0, 0, 0)
    return nothing
end
