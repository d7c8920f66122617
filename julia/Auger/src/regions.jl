using .Probe: AGENT

const ALL_THREADS = UInt(1) # in place of a stack's address

function task_stack()::Tuple{UInt,UInt}
    unused, low, high = Ref(UInt(0)), Ref(UInt(0)), Ref(UInt(0))
    ccall(:jl_active_task_stack, Cvoid, (Any, Ref{UInt}, Ref{UInt}, Ref{UInt}, Ref{UInt}),
          current_task(), unused, unused, low, high)
    return low[], high[]
end

"Returns what `end_region` needs."
@noinline function begin_region(name::String; all_threads::Bool=false)::UInt
    if all_threads
        ccall(AGENT.phase_begin, Cvoid, (Ptr{UInt8},), name)
        return ALL_THREADS
    end
    low, high = task_stack()
    ccall(AGENT.task_begin, Cvoid, (Ptr{UInt8}, UInt64, UInt64), name, low, high)
    return low
end

@noinline function end_region(stack::UInt)::Nothing
    stack == ALL_THREADS ? ccall(AGENT.phase_end, Cvoid, ()) : ccall(AGENT.task_end, Cvoid, (UInt64,), stack)
    return nothing
end

"Whether code means the same when it is written twice, once in each branch."
function can_repeat(@nospecialize(code))::Bool
    code isa Expr || return true
    defines = code.head in (:function, :struct, :symboliclabel, :local) ||
              (code.head === :(=) && Meta.isexpr(code.args[1], (:call, :where, :(::)))) ||
              (code.head === :macrocall && code.args[1] === Symbol("@label"))
    return !defines && all(can_repeat, code.args)
end

function makes_closure(@nospecialize(code))::Bool
    code isa Expr || return false
    return code.head in (:->, :function, :generator) || any(makes_closure, code.args)
end

"""
    Auger.@region [all_threads=true] name expression

Gives the label `region=name` to the samples of the current task while the expression runs, through
yields and from thread to thread. With `all_threads=true` it labels every thread that is in no
region of its own, which suits `@threads` loops. Returns the expression's value.
"""
macro region(arguments...)
    usage = "Auger.@region [all_threads=true] name expression"
    keywords = keywords_of(arguments[1:end-1], usage)
    all(keyword -> keyword.args[1] === :all_threads, keywords) || throw(ArgumentError("usage: $usage"))
    enter = :(begin_region(string($(esc(arguments[end-1]))); $(keywords...)))
    return region_code(enter, arguments[end], __module__)
end

function region_code(enter::Expr, @nospecialize(body), caller::Module)::Expr
    # A variable that is assigned in two places is boxed if a closure captures it.
    if Meta.isexpr(body, :(=), 2) && (body.args[1] isa Symbol || Meta.isexpr(body.args[1], :tuple))
        return :($(esc(body.args[1])) = $(region_code(enter, body.args[2], caller)))
    end
    # A handler costs more than all the rest, so the idle branch does without it where it can.
    # A closure's second copy would be compiled during the recording, whatever ran before it.
    if can_repeat(body) && !makes_closure(macroexpand(caller, body))
        recorded = block(:(local stack = $enter), with_cleanup(esc(body), :(end_region(stack))))
        return :(AGENT.is_recording ? $recorded : $(esc(body)))
    end
    return block(:(local stack = AGENT.is_recording ? $enter : nothing),
                 with_cleanup(esc(body), :(stack === nothing || end_region(stack))))
end

"""
    Auger.pause()

Stops taking samples until [`Auger.resume`](@ref). It does nothing outside a recording.
"""
pause()::Nothing = Probe.tell_recorder("pause")

"""
    Auger.resume()

Takes samples again, as after `auger record --paused`. It does nothing outside a recording.
"""
resume()::Nothing = Probe.tell_recorder("resume")
