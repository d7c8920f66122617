function keywords_of(arguments::Tuple, usage::String)::Vector{Expr}
    isempty(arguments) && throw(ArgumentError("usage: $usage"))
    return map(collect(Any, arguments[1:end-1])) do argument
        Meta.isexpr(argument, :(=), 2) && argument.args[1] isa Symbol || throw(ArgumentError("usage: $usage"))
        Expr(:kw, argument.args[1], esc(argument.args[2]))
    end
end

# Unlike `quote`, this adds no line numbers, which would show as frames of this package.
block(statements...)::Expr = Expr(:block, statements...)

# Unlike `try`, this makes no scope, so the body's assignments stay visible.
with_cleanup(body, cleanup)::Expr = Expr(:tryfinally, body, cleanup)

function recording_code(arguments::Tuple, name::String, web::Bool)::Expr
    keywords = keywords_of(arguments, "$name [option=value...] expression")
    any(keyword -> keyword.args[1] === :web, keywords) || push!(keywords, Expr(:kw, :web, web))
    return block(:(local session = start(checked_options(; $(keywords...)))),
                 with_cleanup(:(keep_value(session, $(esc(arguments[end])))),
                              block(:(Probe.halt()), :(finish(session)))),
                 :session)
end

"""
    Auger.@profile [option=value...] expression -> Auger.Result

Records the expression, in this process, its children and all of its Distributed workers, into
`profile.pb.gz`. The result shows as a table, and its `value` is the expression's.

`heap=true` also samples allocations, and `wall=true` waiting. The other options are PProf.jl's:
`web`, `webhost`, `webport`, `out`, `from_c`, `full_signatures`, `drop_frames`, `keep_frames`,
`ui_relative_percentages`, `sampling_delay` (in nanoseconds) and `frame_for_type`.
"""
macro profile(arguments...)
    return :(Result($(recording_code(arguments, "Auger.@profile", false))))
end

"""
    @auger [option=value...] expression

Records as [`Auger.@profile`](@ref) does, opens or refreshes the web UI, and returns the
expression's value.
"""
macro auger(arguments...)
    return :($(recording_code(arguments, "@auger", true)).value)
end
