# One recording, of this process and its workers.

const EXIT_PATIENCE_SECONDS = 10.0

mutable struct Session
    const options::Options
    const file::String
    const known::Vector{Int}       # the workers at the start
    const former::Vector{Int}      # those that were gone by then
    const followers::Vector{Int}   # those that this process's recorder sees
    const independent::Vector{Int} # those that record themselves
    const warnings::Vector{Probe.Finding}
    has_value::Bool
    value::Any
    content::Vector{UInt8}
end

const ACTIVE = Ref{Union{Session,Nothing}}(nothing)
const IS_CLAIMED = Threads.Atomic{Bool}(false)
const FILE_CLAIM = Ref{Union{IOStream,Nothing}}(nothing)
const HAS_EXIT_HOOK = Ref(false)

function note_missing(session::Session, reasons::Dict{Int,String})::Nothing
    for id in sort!(collect(keys(reasons)))
        code, loss = id in session.followers ?
                     ("julia-worker-silent", "Worker $id was recorded, but did not answer") :
                     ("julia-worker-missing", "Worker $id is missing from the profile")
        push!(session.warnings, Probe.Finding(code, "$loss: $(reasons[id])."))
    end
end

function prepare(session::Session)::Nothing
    settings = probe_settings(session.options)
    places, reasons = ask_workers(id -> remote_call(id, :whereabouts), session.known)
    note_missing(session, reasons)
    recorder_pid = Probe.prepare(settings)
    agent = (Probe.CURRENT[]::Probe.Part).is_linked ? Probe.program().agent : ""
    for (id, place) in places
        push!(recorder_pid != 0 && is_descendant(place) ? session.followers : session.independent, id)
    end
    _, reasons = ask_workers(collect(keys(places))) do id
        id in session.followers ? remote_call(id, :follow, settings, recorder_pid, agent) :
        remote_call(id, :prepare, settings)
    end
    filter!(!in(keys(reasons)), session.independent)
    merge!(reasons, last(ask_workers(id -> remote_call(id, :resume), session.independent)))
    filter!(!in(keys(reasons)), session.independent)
    return note_missing(session, reasons)
end

# In a script, Ctrl-C exits without unwinding, and so does `exit`.
function finish_at_exit()::Nothing
    session = ACTIVE[]
    session === nothing && return nothing
    Probe.halt()
    return finish(session, EXIT_PATIENCE_SECONDS)
end

function release_claims()::Nothing
    file_claim, FILE_CLAIM[] = FILE_CLAIM[], nothing
    file_claim === nothing || close(file_claim)
    IS_CLAIMED[] = false
    return nothing
end

function start(options::Options)::Session
    Probe.program()
    session = Session(options, output_file(options), worker_ids(), former_worker_ids(),
                      [], [], [], false, nothing, [])
    Threads.atomic_xchg!(IS_CLAIMED, true) &&
        error("Auger is already recording in this process. Use Auger.@region to name a part of a recording.")
    try
        FILE_CLAIM[] = claim(session.file)
        prepare(session)
    catch
        release_claims()
        Probe.abandon()
        foreach(id -> @async(remote_call(id, :abandon)), session.known)
        rethrow()
    end
    # Hooks run last first, and Distributed's ends the workers.
    HAS_EXIT_HOOK[] && isempty(session.known) || atexit(finish_at_exit)
    HAS_EXIT_HOOK[] = true
    ACTIVE[] = session
    Probe.resume()
    return session
end

function write_answers(script::IOBuffer, session::Session, (answers, reasons))::Nothing
    foreach(id -> write(script, answers[id]::Vector{UInt8}), sort!(collect(keys(answers))))
    return note_missing(session, reasons)
end

function add_new_workers(session::Session, is_recorded::Bool, patience::Float64)::Nothing
    for id in setdiff(former_worker_ids(), session.former, session.known)
        push!(session.warnings, Probe.Finding("julia-worker-transient",
            "Worker $id came and went during the recording, so its samples are missing unless it ran on this host."))
    end
    added = setdiff(worker_ids(), session.known)
    places, reasons = ask_workers(id -> remote_call(id, :whereabouts), added, patience)
    for (id, place) in places
        if is_recorded && is_descendant(place)
            push!(session.followers, id)
        else
            reasons[id] = "it was added during the recording"
        end
    end
    return note_missing(session, reasons)
end

function write_sections(script::IOBuffer, session::Session, patience::Float64)::Nothing
    # These go first, since they are still being recorded.
    own_sections = ask_workers(id -> remote_call(id, :finish, string(id)), session.independent, patience)
    part = Probe.close_part(script)::Probe.Part
    add_new_workers(session, part.recorder !== nothing, patience)
    is_alone = own_id() == 1 && isempty(session.known) && isempty(session.followers)
    rank = is_alone ? "" : string(own_id())
    questions = Probe.write_section(script, part, something(part.recorder, part.fallback), rank)
    followed, reasons = ask_workers(session.followers, patience) do id
        remote_call(id, :finish_following, questions, string(id), session.options.full_signatures)
    end
    write_answers(script, session, (Dict(id => first(records) for (id, records) in followed), reasons))
    for server in (SERVER, ALLOCS_SERVER)
        server.companion === nothing || Probe.write_record(script, "omit", server.companion.pid)
    end
    Probe.write_heap_section(script, part, rank)
    foreach(records -> write(script, last(records)), values(followed))
    write_answers(script, session, own_sections)
    return foreach(warning -> Probe.write_finding(script, warning), session.warnings)
end

function finish(session::Session, patience::Float64=Inf)::Nothing
    ACTIVE[] = nothing
    try
        Base.disable_sigint() do
            script = IOBuffer()
            write_sections(script, session, patience)
            session.content = save(script, session.options, session.file)
        end
        session.has_value || @info "The expression did not finish. Its profile is in $(session.file)."
        patience == Inf && present(SERVER, session.options, session.file)
    catch problem
        # The expression's own exception matters more, and so does its value.
        @error "Auger failed after the recording: $(sprint(showerror, problem))"
    finally
        release_claims()
    end
    return nothing
end

function keep_value(session::Session, @nospecialize(value))::Nothing
    session.value, session.has_value = value, true
    return nothing
end

Result(session::Session) = Result(session.value, session.file, session.content, session.options.heap > 0)
