# Uses every part of the Julia package in one process. Each profile goes to a file of its own.
include("package_work.jl")
solve(0), allocate(1) # compiled before the package is loaded
using Auger
import Profile

function children()
    return [pid for task in readdir("/proc/self/task") for pid in split(read("/proc/self/task/$task/children", String))]
end

function failure(action)
    try
        action()
    catch problem
        return sprint(showerror, problem)
    end
    error("it did not fail")
end

result = Auger.@profile out = "solve" visible = solve(8)
@assert result.value === visible === true && result.file == abspath("solve.pb.gz")
Auger.@profile out = "bare" full_signatures = false from_c = false sampling_delay = 250_000 solve(2)
write("table.txt", repr("text/plain", result))
Auger.@profile out = "dropped" drop_frames = r"BURN|heavy"i keep_frames = "heavy" solve(1)
@noinline awaiting(channel) = (take!(channel); nothing)
mailbox = Channel{Int}(0)
foreach(_ -> yield(@task awaiting(mailbox)), 1:10)
Auger.@profile out = "wall" wall = true sleep(0.2)
open(Auger.stacks, "stacks.txt", "w")
Auger.@profile out = "heap" heap = 65536 frame_for_type = true allocate(2_000_000)

function regions()
    task = @async for _ in 1:10
        Auger.@region "task" (yield(); burn(0.01))
    end
    Auger.@region "main" for _ in 1:10
        burn(0.03)
        yield()
    end
    wait(task)
    Auger.pause()
    heavy(0.05)
    Auger.resume()
    return Auger.@region all_threads = true "everyone" fetch(@async light(0.05))
end
regions()
captured() = (Auger.@region "assigned" factor = 2; map(x -> factor * x, [1]))
@assert Base.return_types(captured) == [Vector{Int}]
Auger.@profile out = "regions" regions()

@assert failure(() -> Auger.@profile out = "thrown" (burn(0.1); error("boom"))) == "boom"
@assert occursin("already recording", failure(() -> Auger.@profile out = "nested" Auger.@profile 1))
@assert occursin("no option colour", failure(() -> Auger.@profile colour = 1 error("ran")))
@assert occursin("parenthesis", failure(() -> Auger.@profile drop_frames = "(" error("ran")))
@assert occursin("nanoseconds", failure(() -> Auger.@profile sampling_delay = 0.001 error("ran")))
@assert occursin("nanoseconds", failure(() -> Auger.@profile sampling_delay = 10 error("ran")))
@assert occursin("cannot write", failure(() -> Auger.@profile out = "missing/x" error("ran")))
@assert occursin("Install", withenv(() -> failure(() -> Auger.@profile error("ran")), "AUGER" => "/missing"))
@assert occursin("no samples", failure(() -> Auger.pprof(web=false)))
@assert occursin("no samples", failure(() -> Auger.Allocs.pprof(web=false)))
@assert isempty(children())

# A file takes one recording at a time, whichever of the two came first.
second_recording() = success(pipeline(`auger record -o claimed.pb.gz -- true`; stderr=devnull))
@assert !(Auger.@profile out = "claimed" second_recording()).value
open(`auger record -q -o claimed.pb.gz -- sh -c "echo ready; cat"`, "r+") do first
    readline(first)
    @assert occursin("in use", failure(() -> Auger.@profile out = "claimed" error("ran")))
    @assert occursin("in use", failure(() -> Auger.pprof(UInt[1, 0, 0]; web=false, out="claimed")))
end

Profile.@profile solve(6)
Auger.pprof(web=false, out="ticks")
data, lidict = Profile.retrieve()
Auger.pprof(data, lidict; web=false, out="given", sampling_delay=2_000_000)
Auger.pprof(Profile.fetch(include_meta=false); web=false, out="no_meta")
Profile.Allocs.@profile sample_rate = 0.05 allocate(200_000)
Auger.Allocs.pprof(web=false)
Auger.Allocs.pprof(Profile.Allocs.fetch(); web=false, out="decoded", sample_rate=0.1, frame_for_type=false)

# Each number has a stack of its own, and `leaf` has two specializations.
@noinline leaf(value) = (KEPT[] = Ref(value); 0)
@noinline left(i, depth) = branch(i, depth) + 1
@noinline right(i, depth) = branch(i, depth) * 3
function branch(i, depth)::Int
    depth == 0 && return isodd(i) ? leaf(i) : leaf(Float64(i))
    return isodd(i >> depth) ? left(i, depth - 1) : right(i, depth - 1)
end
spread(count) = foreach(i -> branch(i, 10), 1:count)
spread(1)
Profile.Allocs.clear()
Profile.Allocs.@profile sample_rate = 1 spread(2000)
Auger.Allocs.pprof(Profile.Allocs.fetch(); web=false, out="spread", sample_rate=0.4)

# A stand-in for the graphs of FlameGraphs.jl, with the same fields.
mutable struct Node
    data::@NamedTuple{sf::StackTraces.StackFrame, span::UnitRange{Int}}
    child::Node
    sibling::Node
    function Node(name::Symbol, span::UnitRange{Int}, children::Node...)
        node = new((; sf=StackTraces.StackFrame(name, Symbol("graph.jl"), 1), span))
        node.sibling, node.child = node, get(children, 1, node)
        foreach((one, next) -> one.sibling = next, children, children[2:end])
        return node
    end
end
Auger.pprof(Node(Symbol(""), 1:10, Node(:a, 1:7, Node(:b, 2:3), Node(:c, 4:7)), Node(:c, 8:10)), 5; web=false, out="graph")
@assert occursin("flame graph", failure(() -> Auger.pprof("profile.pb.gz")))

Auger.clear()
@assert Profile.len_data() == 0
@static if isdefined(Profile, Symbol("@profile_walltime"))
    @noinline napper(seconds) = sleep(seconds)
    wait(@async napper(0.001))
    Profile.@profile_walltime wait(@async napper(0.3))
    Auger.pprof(web=false, out="walltime")
end
