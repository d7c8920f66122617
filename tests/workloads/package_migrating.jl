# A task changes its thread inside a region, while another region runs on the thread that it left.
include("package_work.jl")
solve(0)
using Auger

function migrate(seconds)
    has_moved = Threads.Atomic{Bool}(false)
    Auger.@region "moving" begin
        heavy(seconds)
        origin, woken = Threads.threadid(), Base.Event()
        holder = Task() do
            notify(woken)
            Auger.@region "staying" light(seconds)
            while !has_moved[]
                GC.safepoint()
            end
        end
        ccall(:jl_set_task_tid, Cint, (Any, Cint), holder, origin - 1)
        schedule(holder)
        wait(woken)
        @assert Threads.threadid() != origin
        has_moved[] = true
        heavy(2seconds)
    end
    wait(holder)
    return burn(seconds)
end

fetch(Threads.@spawn migrate(0.0))
Auger.@profile wall = true fetch(Threads.@spawn migrate(0.1))
