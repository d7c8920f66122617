"""
    Auger.pprof([data, [lidict]]; options...) -> file

Exports what the standard library's `Profile` collected, and shows it in the web UI. The options
are those of [`Auger.@profile`](@ref). `sampling_delay` says how many nanoseconds a sample stands
for, if that is not `Profile`'s current setting.
"""
function pprof(data::Union{AbstractVector{<:Unsigned},Nothing}=nothing,
               lidict::Union{AbstractDict,Nothing}=nothing; keywords...)::String
    return export_ticks(data, lidict, checked_options(; keywords...))
end

function export_ticks(data, lidict, options::Options)::String
    file, delay = output_file(options), last(Profile.init())
    ticks = Probe.count_ticks(convert(Vector{UInt}, data === nothing ? Profile.fetch() : data))
    isempty(ticks) && error("Profile has no samples. Run `Profile.@profile expression` first.")
    period_ns = something(options.sampling_delay, round(Int, delay * 1e9))
    script = IOBuffer()
    Probe.write_collected(script, "", period_ns, false)
    Probe.write_ticks(Probe.SampleWriter(script, options.full_signatures, lidict), ticks, period_ns)
    close(claim(file))
    save(script, options, file)
    present(SERVER, options, file)
    return file
end
