"""
Profiles part of a running Julia with the `auger` program.

    @auger solve(x)                 # record, then open or refresh the web UI
    p = Auger.@profile solve(x)     # record only
    Auger.@region "assembly" assemble!(A)
    Auger.stacks()                  # print what each task is doing now
    Auger.pprof()                   # show what Profile collected
"""
module Auger

import Profile

export @auger

const PROBE_FILES = [joinpath(@__DIR__, "probe", name * ".jl")
                     for name in ("program", "places", "samples", "agent", "recorder")]

# What runs in each recorded process. It needs only Base and Profile, because a worker that lacks
# the package is sent its source.
module Probe
foreach(include, parentmodule(@__MODULE__).PROBE_FILES)
end

include("options.jl")
include("server.jl")
include("result.jl")
include("workers.jl")
include("session.jl")
include("macros.jl")
include("regions.jl")
include("stacks.jl")
include("pprof.jl")
include("allocs.jl")
include("precompile.jl")

__init__() = Probe.join_whole_run()

end
