"Exports what `Profile.Allocs` collected."
module Allocs

import Profile
using ..Auger: Auger, ALLOCS_SERVER, Options, Probe

# Julia keeps the rate as the first field of a variable that it does not export.
function latest_rate()::Float64
    Probe.on_windows() && throw(ArgumentError("on Windows, give the rate as Auger.Allocs.pprof(sample_rate=...)"))
    library = Probe.runtime_library()
    try
        offset = Probe.call(Probe.program().path, ["julia", "symbol", library, "g_alloc_profile"])
        return unsafe_load(Ptr{Float64}(Probe.runtime_start() + parse(UInt, String(offset))))
    catch problem
        problem isa ErrorException || rethrow()
        throw(ArgumentError("cannot find the sample rate ($(problem.msg)); give it as sample_rate=..."))
    end
end

"""
    Auger.Allocs.pprof([results]; sample_rate, options...) -> file

Exports the allocations that `Profile.Allocs` sampled, divided by the rate at which it sampled, and
shows them in the web UI. `sample_rate` defaults to that of the latest `Profile.Allocs.@profile`.
The other options are those of [`Auger.@profile`](@ref).
"""
function pprof(results::Union{Profile.Allocs.AllocResults,Nothing}=nothing;
               sample_rate::Union{Real,Nothing}=nothing, keywords...)::String
    defaults = (out="alloc-profile.pb.gz", webport=62261, frame_for_type=true)
    return export_allocations(results, sample_rate, Auger.checked_options(; defaults..., keywords...))
end

function export_allocations(results, sample_rate, options::Options)::String
    Probe.program()
    file, script = Auger.output_file(options), IOBuffer()
    writer = Probe.SampleWriter(script, options.full_signatures)
    Probe.write_collected(script, "", 0, true)
    totals = Probe.total_allocations(results === nothing ? Probe.raw_allocations() : results)
    isempty(totals) && error("Profile.Allocs has no samples. Run `Profile.Allocs.@profile " *
                             "sample_rate=0.1 expression` first, or raise that rate.")
    rate = sample_rate === nothing ? min(latest_rate(), 1.0) : Float64(sample_rate)
    0 < rate <= 1 || throw(ArgumentError("the sample rate is $rate; give sample_rate=..., above 0 and at most 1"))
    Probe.write_allocations(writer, totals, rate)
    close(Auger.claim(file))
    Auger.save(script, options, file)
    Auger.present(ALLOCS_SERVER, options, file)
    return file
end

"""
    Auger.Allocs.@pprof [sample_rate=0.1] expression -> file

Runs the expression under `Profile.Allocs.@profile`, then calls [`Auger.Allocs.pprof`](@ref).
"""
macro pprof(arguments...)
    return esc(Expr(:block, :($Profile.Allocs.@profile $(arguments...)), :($pprof())))
end

"Empties the buffer of `Profile.Allocs`."
clear()::Nothing = (Profile.Allocs.clear(); nothing)

"As [`Auger.refresh`](@ref), for the server of allocations."
refresh(; keywords...)::String = Auger.refresh(ALLOCS_SERVER; keywords...)

"Stops the server of allocations."
kill()::Nothing = Auger.stop_server(ALLOCS_SERVER)

end
