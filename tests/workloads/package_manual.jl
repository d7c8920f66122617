# Runs the manual's examples, from examples.jl, with local workers in place of hosts.
import Auger, Distributed
include("package_work.jl")
x, A, f, xs, hosts = 0.1, nothing, sqrt, 1:4, ["ash"]
assemble!(_) = nothing
solve(seconds::Float64) = (allocate(100_000); heavy(seconds))
solve(0.0)

const QUICK = (exeflags=`-O0`, topology=:master_worker)
on_stranger(code) = Distributed.remotecall_fetch(Core.eval, 2, Main, code)

addprocs(::Int) = nothing

function addprocs(::Vector; exename=nothing)
    # Like a remote worker, this one is no descendant. It lacks the program.
    stranger = `setsid --fork env AUGER=/missing $(joinpath(Sys.BINDIR, "julia"))`
    exename === nothing && return Distributed.addprocs(1; exename=stranger, QUICK...)
    on_stranger(:(include("package_work.jl"); heavy(0.0); AugerProbe.Profile.init(delay=0.01)))
    Auger.@profile out = "workers" wall = true begin
        on_stranger(:(heavy(0.3)))
        rmprocs(Distributed.addprocs(1; exename, QUICK...))
    end
    @assert last(on_stranger(:(AugerProbe.Profile.init()))) == 0.01
    return rmprocs(2)
end

include("examples.jl")
println("done")
