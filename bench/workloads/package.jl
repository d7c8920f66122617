# Prints "name seconds" for each cost of the Julia package.
using Auger
import Profile

median(values) = sort(values)[(end+1)÷2]
say(name, seconds) = println(name, " ", seconds)

function work()
    numbers = sort!(rand(1_000_000))
    return sum(sin, numbers) + length(Dict(string(i) => i for i in 1:100_000))
end

function added_by(profiled)
    return median(map(1:7) do _
        inside = Ref(0.0)
        (@elapsed profiled(() -> inside[] = @elapsed work())) - inside[]
    end)
end

const COUNTER = Ref(0)
@noinline bump() = COUNTER[] += 1
plain(count) = foreach(_ -> bump(), 1:count)
named(count) = foreach(_ -> Auger.@region("step", bump()), 1:count)
region_cost(count) = median([(@elapsed(named(count)) - @elapsed(plain(count))) / count for _ in 1:5])

const KEPT = Ref{Any}()
@noinline branch(i, depth) = depth == 0 ? (KEPT[] = Ref(i)) : isodd(i >> depth) ? (branch(i, depth - 1); 1) : (branch(i, depth - 1); 2)
allocate(count) = foreach(i -> branch(i, 10), 1:count)

work()
say("first", @elapsed(Auger.@profile work()) - @elapsed(work()))
say("added", added_by(run -> Auger.@profile run()))
say("added_heap", added_by(run -> Auger.@profile heap = true run()))
say("added_stdlib", added_by(run -> (Profile.clear(); Profile.@profile run(); Profile.retrieve())))
say("region_idle", region_cost(20_000_000))
say("region_recording", (Auger.@profile region_cost(200_000)).value)

allocate(1)
Profile.Allocs.@profile sample_rate = 1 allocate(1_000_000)
say("allocs_count", Auger.Probe.raw_allocations().num_allocs)
say("allocs", @elapsed Auger.Allocs.pprof(web=false))
