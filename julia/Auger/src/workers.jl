# Runs the probe on Distributed's workers, which need not have the package.

const DISTRIBUTED = Base.PkgId(Base.UUID("8ba89e20-285c-5b6f-9357-94700520ee1b"), "Distributed")
const PROBE_SOURCE = "module AugerProbe\nBase.Experimental.@optlevel 0\n" *
                     join(read(file, String) for file in PROBE_FILES) * "end"
const PROBE_IN_USE = Symbol("#auger_probe") # a global of each worker's Main
# The package's own probe comes first, because it also serves the worker's regions.
const CHOOSE_PROBE = let package = Base.PkgId(@__MODULE__)
    :(global $PROBE_IN_USE =
        Base.haskey(Base.loaded_modules, $package) ? Base.loaded_modules[$package].Probe :
        Base.isdefined(Main, :AugerProbe) ? Main.AugerProbe : Base.include_string(Main, $PROBE_SOURCE))
end
const NOTICE_SECONDS = 10.0

"Calls a function of Distributed, which this package does not load."
function distributed(name::Symbol, @nospecialize(arguments...))
    return Base.invokelatest(getfield(Base.loaded_modules[DISTRIBUTED], name), arguments...)
end

own_id()::Int = haskey(Base.loaded_modules, DISTRIBUTED) ? distributed(:myid) : 1

"None, unless this is the master."
function worker_ids()::Vector{Int}
    haskey(Base.loaded_modules, DISTRIBUTED) && own_id() == 1 || return Int[]
    return filter(!=(1), distributed(:workers)::Vector{Int})
end

"The workers that were removed or have died."
function former_worker_ids()::Vector{Int}
    library = get(Base.loaded_modules, DISTRIBUTED, nothing)
    library !== nothing && isdefined(library, :map_del_wrkr) && own_id() == 1 || return Int[]
    return sort!(collect(Int, getfield(library, :map_del_wrkr)))
end

function remote_call(id::Int, name::Symbol, @nospecialize(arguments...))
    # Halting comes first, since compiling a call that finishes would be recorded.
    before = name === :whereabouts ? CHOOSE_PROBE :
             name in (:finish, :finish_following) ? :($PROBE_IN_USE.halt()) : nothing
    code = Expr(:toplevel, before, :($PROBE_IN_USE.$name($(arguments...))))
    return distributed(:remotecall_fetch, Core.eval, id, Main, code)
end

function await_all(tasks::Dict{Int,Task}, patience::Float64)::Nothing
    is_done() = all(istaskdone, values(tasks))
    timedwait(is_done, min(patience, NOTICE_SECONDS); pollint=0.002) === :ok && return nothing
    patience > NOTICE_SECONDS || return nothing
    busy = sort!([id for (id, task) in tasks if !istaskdone(task)])
    @info "Auger is waiting for busy workers ($(join(busy, ", "))). Press Ctrl-C to go on without them."
    try
        Base.reenable_sigint(() -> timedwait(is_done, patience; pollint=0.05))
    catch problem
        problem isa InterruptException || rethrow()
    end
    return nothing
end

function failure_reason(task::Task)::String
    istaskdone(task) || return "it was busy, and did not answer"
    nameof(typeof(task.result)) === :ProcessExitedException && return "it has exited"
    lines = split(sprint(showerror, task.result), '\n')
    return rstrip(join(lines[1:min(2, end)], ' '), '.')
end

"Runs `ask(id)` for all workers at once. Returns the answers, and the others' reasons, by id."
function ask_workers(@nospecialize(ask), ids::Vector{Int}, patience::Float64=Inf)::Tuple{Dict{Int,Any},Dict{Int,String}}
    tasks = Dict{Int,Task}(id => @async(ask(id)) for id in ids)
    await_all(tasks, patience)
    answers, reasons = Dict{Int,Any}(), Dict{Int,String}()
    for (id, task) in tasks
        if istaskdone(task) && !istaskfailed(task)
            answers[id] = fetch(task)
        else
            reasons[id] = failure_reason(task)
        end
    end
    return answers, reasons
end

"Whether a recorder of this process also sees the process with these whereabouts."
function is_descendant((pid_space, ancestors)::Tuple{String,Vector{Int}})::Bool
    return getpid() in ancestors && pid_space == first(Probe.whereabouts())
end
