# Prints "name seconds" for each cost of the Julia package.
using Auger
import Profile

median(values) = sort(values)[(end+1)÷2]
say(name, seconds) = (println(name, " ", seconds); flush(stdout))

function work()
    numbers = sort!(rand(1_000_000))
    return sum(sin, numbers) + length(Dict(string(i) => i for i in 1:100_000))
end

function added_by(profiled)
    return median(map(1:5) do _
        inside = Ref(0.0)
        (@elapsed profiled(() -> inside[] = @elapsed work())) - inside[]
    end)
end

const COUNTER = Ref(0)
@noinline bump() = COUNTER[] += 1
plain(count) = foreach(_ -> bump(), 1:count)
named(count) = foreach(_ -> Auger.@region("step", bump()), 1:count)
thread_seconds() = (now = Ref((0, 0)); ccall(:clock_gettime, Cint, (Cint, Ptr{Cvoid}), 3, now); now[][1] + now[][2] / 1e9)
cpu_of(run, count) = (start = thread_seconds(); run(count); thread_seconds() - start)
region_cost(count) = max(median([(cpu_of(named, count) - cpu_of(plain, count)) / count for _ in 1:5]), 0.0)

const KEPT = Ref{Any}()
# Each number below 2^20 has a stack of its own.
@noinline left(i, depth) = branch(i, depth) + 1
@noinline right(i, depth) = branch(i, depth) * 3
@inline branch(i, depth)::Int = depth == 0 ? (KEPT[] = Ref(i); 0) : isodd(i >> (depth - 1)) ? left(i, depth - 1) : right(i, depth - 1)
allocate(count) = foreach(i -> branch(i, 20), 1:count)

work()
say("first", @elapsed(Auger.@profile work()) - @elapsed(work()))
say("added", added_by(run -> Auger.@profile run()))
say("added_heap", added_by(run -> Auger.@profile heap = true run()))
say("added_stdlib", added_by(run -> (Profile.clear(); Profile.@profile run(); Profile.retrieve())))
say("region_idle", region_cost(20_000_000))
say("region_recording", (Auger.@profile region_cost(50_000)).value)

allocate(1)
# A task of its own spares Julia the unwinding of the interpreter, a million times.
wait(@async Profile.Allocs.@profile sample_rate = 1 allocate(1_000_000))
say("allocs_count", Auger.Probe.raw_allocations().num_allocs)
say("allocs", @elapsed Auger.Allocs.pprof(web=false))
