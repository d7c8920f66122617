"""
    Auger.pprof([data, [lidict]]; options...) -> file

Exports what the standard library's `Profile` collected, and shows it in the web UI. The options
are those of [`Auger.@profile`](@ref). `sampling_delay` says how many nanoseconds a sample stands
for, if that is not `Profile`'s current setting. Samples of `Profile.@profile_walltime` give the
metric `wall`.
"""
function pprof(data::Union{AbstractVector{<:Unsigned},Nothing}=nothing,
               lidict::Union{AbstractDict,Nothing}=nothing; keywords...)::String
    return export_ticks(data, lidict, checked_options(; keywords...))
end

function write_ticks_section(script::IOBuffer, data::Vector{UInt}, lidict, options::Options, of_tasks::Bool)::Bool
    ticks = Probe.count_ticks(data, of_tasks)
    isempty(ticks) && return false
    Probe.write_collected(script, "", sample_period_ns(options), false)
    of_tasks && Probe.write_record(script, "walltime")
    Probe.write_ticks(Probe.SampleWriter(script, options.full_signatures, lidict), ticks, sample_period_ns(options))
    return true
end

sample_period_ns(options::Options)::Int = something(options.sampling_delay, round(Int, last(Profile.init()) * 1e9))

function export_ticks(data, lidict, options::Options)::String
    file, script = output_file(options), IOBuffer()
    Profile.init() # on 1.12, fetch fails until this has made the buffer
    words = convert(Vector{UInt}, data === nothing ? Profile.fetch() : data)
    write_ticks_section(script, words, lidict, options, false) | write_ticks_section(script, words, lidict, options, true) ||
        error("Profile has no samples. Run `Profile.@profile expression` first.")
    close(claim(file))
    save(script, options, file)
    present(SERVER, options, file)
    return file
end

"""
    Auger.pprof(flamegraph, [sampling_delay]; options...) -> file

Exports a graph of FlameGraphs.jl. Each unit of its spans stands for `sampling_delay` nanoseconds.
"""
pprof(graph; keywords...)::String = export_graph(graph, checked_options(; keywords...))
pprof(graph, sampling_delay::Integer; keywords...)::String = pprof(graph; sampling_delay, keywords...)

function export_graph(graph, options::Options)::String
    # By its shape, so that this package need not depend on that one.
    all(name -> hasproperty(graph, name), (:data, :child, :sibling)) && hasproperty(graph.data, :span) ||
        throw(ArgumentError("Auger.pprof takes the data of Profile or a flame graph, not a $(typeof(graph))"))
    file, script, period_ns = output_file(options), IOBuffer(), sample_period_ns(options)
    Probe.write_collected(script, "", period_ns, false)
    write_graph(Probe.SampleWriter(script, options.full_signatures), graph, period_ns)
    close(claim(file))
    save(script, options, file)
    present(SERVER, options, file)
    return file
end

# A node that has no child, or no further sibling, refers to itself.
function children_of(node)::Vector
    children = node.child === node ? [] : Any[node.child]
    while !isempty(children) && children[end].sibling !== children[end]
        push!(children, children[end].sibling)
    end
    return children
end

function write_graph(writer::Probe.SampleWriter, root, period_ns::Int)::Nothing
    waiting, path = Tuple{Any,Int}[(root, 1)], StackTraces.StackFrame[]
    while !isempty(waiting)
        node, depth = pop!(waiting)
        resize!(path, depth)[depth] = node.data.sf
        children = children_of(node)
        own = length(node.data.span) - sum(child -> length(child.data.span), children; init=0)
        own > 0 && Probe.write_sample(writer, reverse(path), (own, own * period_ns, 0, 0), ("", "", ""), false)
        append!(waiting, (child, depth + 1) for child in children)
    end
    return nothing
end

"""
    Auger.@pprof expression -> file

Runs the expression under `Profile.@profile`, then calls [`Auger.pprof`](@ref), as PProf.jl's macro does.
"""
macro pprof(expression)
    return esc(Expr(:block, :($Profile.@profile $expression), :($pprof())))
end

"Empties the buffer of `Profile`."
clear()::Nothing = (Profile.clear(); nothing)
