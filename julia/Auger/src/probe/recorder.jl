# One process's part in a recording: prepare or follow, then resume, halt and finish.
# Arguments and results have only Base's types, so that they can travel between processes.

const Settings = @NamedTuple{period_ns::Int, heap_bytes::Int, wall::Bool, full_signatures::Bool}
const FALLBACK_ALLOCATION_RATE = 0.001

"`Profile.Allocs`, for where the recorder cannot sample the heap."
struct HeapFallback
    earlier_allocations::Int
    start::Float64
end

HeapFallback() = HeapFallback(raw_allocations().num_allocs, time())

"Julia's `Profile`, for where the recorder cannot work."
mutable struct Fallback
    const reason::String
    const earlier_settings::Tuple{Int,Float64}
    const earlier_data::Int
    start::Float64
    seconds::Float64
    cpu_seconds::Float64
end

mutable struct Part
    const settings::Settings
    recorder::Union{Companion,Nothing}
    fallback::Union{Fallback,Nothing}
    heap_fallback::Union{HeapFallback,Nothing}
    is_linked::Bool # the agent speaks to the recorder of this recording
    is_running::Bool
    const warnings::Vector{Finding}
end

const CURRENT = Ref{Union{Part,Nothing}}(nothing)

function ancestors()::Vector{Int}
    pids, pid = Int[], Int(ccall(:getppid, Cint, ()))
    while pid > 0 && isfile("/proc/$pid/stat")
        push!(pids, pid)
        status = read("/proc/$pid/stat", String)
        pid = parse(Int, split(status[findlast(')', status)+1:end])[2])
    end
    return pids
end

"What tells the process's space of ids from all others, and its ancestors' ids."
function whereabouts()::Tuple{String,Vector{Int}}
    on_windows() && return gethostname(), Int[]
    return read("/proc/sys/kernel/random/boot_id", String) * readlink("/proc/self/ns/pid"), ancestors()
end

function open_part(settings::Settings)::Part
    abandon()
    precompile(halt, ()) # or compiling it would be recorded
    return CURRENT[] = Part(settings, nothing, nothing, nothing, false, false, Finding[])
end

function link(part::Part, agent::String)::Nothing
    part.is_linked = join_recorder(agent)
    AGENT.is_recording |= part.is_linked
    part.is_linked && hook_tasks()
    if part.is_linked && part.settings.heap_bytes > 0 && !sample_heap(true)
        part.heap_fallback = HeapFallback()
        push!(part.warnings, Finding("julia-allocator-unknown",
            "Auger does not know the allocator of this build of Julia, so Profile.Allocs sampled one allocation " *
            "in $(round(Int, 1 / FALLBACK_ALLOCATION_RATE)) instead. Rare large ones may be missing or overstated."))
    end
    return nothing
end

function recorder_arguments(settings::Settings, paused::Bool)::Vector{String}
    arguments = ["record", "--controlled", "--quiet", "--pid", string(getpid()), "-o", "/dev/stdout",
                 "--rate", string(round(Int, 1e9 / settings.period_ns))]
    paused && push!(arguments, "--paused")
    settings.wall && push!(arguments, "--wall")
    settings.heap_bytes > 0 && push!(arguments, "--heap=$(settings.heap_bytes)")
    return arguments
end

"Returns why it could not, or \"\"."
function attach(part::Part)::String
    program_path() === nothing && return "the auger program is not on its PATH"
    on_windows() && return "on Windows it records only whole programs, as in `auger record -- julia script.jl`"
    # The agent serves one recorder, so under another this one does without it.
    is_taken = join_recorder(program().agent)
    is_taken && part.settings.heap_bytes > 0 && return "another recorder has this process's heap hooks"
    recorder = part.recorder = Companion(recorder_arguments(part.settings, !is_taken))
    admit_reader(recorder.pid)
    if readline(recorder.output) != "recording"
        part.recorder = nothing
        return rstrip(last(dismiss(recorder)), '.')
    end
    is_taken && return ""
    link(part, program().agent)
    part.is_linked && return ""
    part.recorder = nothing
    dismiss(recorder)
    return "the process cannot reach the recorder's socket"
end

function fall_back(part::Part, reason::String)::Nothing
    size, delay = Profile.init()
    # This also empties Profile's buffer.
    delay ≈ part.settings.period_ns / 1e9 || Profile.init(size, part.settings.period_ns / 1e9)
    part.fallback = Fallback(reason, (size, delay), Profile.len_data(), 0.0, 0.0, 0.0)
    part.settings.heap_bytes > 0 && (part.heap_fallback = HeapFallback())
    return nothing
end

"Gets ready to record this process and its descendants. Returns the recorder's pid, or 0."
function prepare(settings::Settings)::Int
    part = open_part(settings)
    reason = attach(part)
    isempty(reason) || fall_back(part, reason)
    recorder = part.recorder
    return recorder === nothing ? 0 : recorder.pid
end

function start_heap_fallback(part::Part)::Nothing
    part.heap_fallback === nothing || Profile.Allocs.start(; sample_rate=FALLBACK_ALLOCATION_RATE)
    return nothing
end

"Takes part in the recording of an ancestor. `agent` is \"\" when that does without it."
function follow(settings::Settings, recorder_pid::Int, agent::String)::Nothing
    part = open_part(settings)
    admit_reader(recorder_pid)
    isempty(agent) || link(part, agent)
    start_heap_fallback(part)
    return nothing
end

# C's `clock` gives the wall time on Windows.
function process_cpu_seconds()::Float64
    usage = zeros(Clong, 64) # begins with the user's and the kernel's seconds and microseconds
    ccall(:uv_getrusage, Cint, (Ptr{Clong},), usage)
    return usage[1] + usage[3] + (usage[2] + usage[4]) / 1e6
end

# Profile's sampler holds the loader's lock while it takes libunwind's. Profile.Allocs takes the two in
# the other order, so together they can deadlock the program. Julia 1.10's sampler takes only one.
can_sample_cpu(settings::Settings)::Bool = settings.heap_bytes == 0 || VERSION < v"1.11-"

function resume()::Nothing
    part = CURRENT[]::Part
    part.is_running = true
    fallback = part.fallback
    start_heap_fallback(part)
    if fallback !== nothing
        fallback.start, fallback.cpu_seconds = time(), process_cpu_seconds()
        can_sample_cpu(part.settings) && Profile.start_timer()
    elseif part.is_linked
        tell_recorder("resume")
    end
    return nothing
end

function halt()::Nothing
    part = CURRENT[]
    part === nothing && return nothing
    fallback, recorder = part.fallback, part.recorder
    if part.is_running && fallback !== nothing
        can_sample_cpu(part.settings) && Profile.stop_timer()
        fallback.seconds = time() - fallback.start
        fallback.cpu_seconds = process_cpu_seconds() - fallback.cpu_seconds
    elseif part.is_running && part.is_linked
        tell_recorder("pause")
    end
    part.heap_fallback === nothing || Profile.Allocs.stop()
    part.is_linked && part.settings.heap_bytes > 0 && sample_heap(false)
    part.is_running = part.is_linked = false
    AGENT.is_recording = AGENT.is_in_whole_run
    recorder === nothing || close(recorder.input.in)
    return nothing
end

"Ends this process's part, and keeps nothing of it."
function abandon()::Nothing
    halt()
    part = CURRENT[]
    CURRENT[] = nothing
    part === nothing || part.recorder === nothing || dismiss(part.recorder)
    return nothing
end

"Ends this process's part, and writes its warnings."
function close_part(script::IOBuffer)::Union{Part,Nothing}
    halt()
    part = CURRENT[]
    CURRENT[] = nothing
    part === nothing || foreach(warning -> write_finding(script, warning), part.warnings)
    return part
end

"Starts a section with what the recorder took, and names this process. Returns the questions."
function write_section(script::IOBuffer, part::Part, recorder::Companion, rank::String)::String
    recording, problem = dismiss(recorder)
    isempty(problem) || error("Auger's recorder failed: $problem")
    questions = String(call(program().path, ["julia", "questions"], recording))
    write_recording(script, recording)
    write(script, answer(questions, rank, part.settings.full_signatures))
    return questions
end

# Profile's timer keeps no steady rate, so the ticks share out the CPU time that was used. That includes
# the cost of sampling sleepers, so a tick gets no more than the time between ticks.
function tick_period_ns(ticks::Dict{Tick,Int}, fallback::Fallback)::Int
    by_thread, awake = Dict{UInt,Int}(), 0
    for ((_, thread, _, is_sleeping), count) in ticks
        by_thread[thread] = get(by_thread, thread, 0) + count
        awake += is_sleeping ? 0 : count
    end
    rounds = maximum(values(by_thread); init=1)
    return round(Int, 1e9 * min(fallback.cpu_seconds / max(awake, 1), max(fallback.seconds, 0.0) / rounds))
end

function write_section(script::IOBuffer, part::Part, fallback::Fallback, rank::String)::String
    write_finding(script, Finding("julia-fallback",
        "The recorder could not be used on $(gethostname()): $(fallback.reason). Julia's Profile took " *
        "the samples instead, so they have no regions, timeline, waits, foreign threads or child processes."))
    can_sample_cpu(part.settings) || write_finding(script, Finding("julia-fallback-no-cpu",
        "No CPU time was sampled, since Profile and Profile.Allocs can deadlock this Julia when they " *
        "run together. Record again without heap=true for that."))
    Profile.is_buffer_full() && write_finding(script, Finding("julia-buffer-full",
        "Profile's buffer filled up, so the end is missing. Enlarge it with Profile.init(n=...)."))
    ticks = count_ticks(Profile.fetch(; limitwarn=false)[fallback.earlier_data+1:end])
    fallback.earlier_data == 0 && Profile.clear()
    Profile.init() == fallback.earlier_settings || Profile.init(fallback.earlier_settings...)
    period_ns = tick_period_ns(ticks, fallback)
    filter!(((tick, _),) -> !tick[end], ticks)
    write_collected(script, rank, part.settings.period_ns, false; fallback.start, fallback.seconds)
    write_ticks(SampleWriter(script, part.settings.full_signatures), ticks, period_ns)
    return ""
end

"Writes a section of its own, with what `Profile.Allocs` sampled in the recorder's place."
function write_heap_section(script::IOBuffer, part::Union{Part,Nothing}, rank::String)::Nothing
    fallback = part === nothing ? nothing : part.heap_fallback
    fallback === nothing && return nothing
    write_collected(script, rank, part.settings.period_ns, true; fallback.start)
    totals = total_allocations(raw_allocations(), fallback.earlier_allocations)
    write_allocations(SampleWriter(script, part.settings.full_signatures), totals, FALLBACK_ALLOCATION_RATE)
    fallback.earlier_allocations == 0 && Profile.Allocs.clear()
    return nothing
end

"The records of a worker that prepared a recording of its own."
function finish(rank::String)::Vector{UInt8}
    script = IOBuffer()
    part = close_part(script)::Part
    write_section(script, part, something(part.recorder, part.fallback), rank)
    write_heap_section(script, part, rank)
    part.recorder === nothing && return take!(script)
    # Names are cleaned, and source text is saved, on the host that has the files.
    write_record(script, "option", "full_signatures", 0) # the master applies it
    named = build(script)
    write_recording(script, named)
    return take!(script)
end

"The records of a worker that an ancestor recorded: those for the ancestor's section, and its own sections."
function finish_following(questions::String, rank::String, full_signatures::Bool)::NTuple{2,Vector{UInt8}}
    script, own = IOBuffer(), IOBuffer()
    write_heap_section(own, close_part(script), rank)
    write(script, answer(questions, rank, full_signatures))
    return take!(script), take!(own)
end
