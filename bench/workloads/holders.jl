# Usage: holders.jl snapshot|wait GIGABYTES. Fills a global, and then either takes Julia's heap
# snapshot, or waits for its input to end. Prints the snapshot's CPU seconds and added resident bytes.
using Profile

mutable struct Session
    id::Int
    buffer::Vector{Float64}
end
const CACHE = Dict{Int,Session}()
fill_cache(bytes) = for i in 1:round(Int, bytes / 940) CACHE[i] = Session(i, zeros(100)) end

cpu_seconds() = ccall(:clock, Clong, ()) / 1e6

fill_cache(parse(Float64, ARGS[2]) * 1e9)
if ARGS[1] == "snapshot"
    seconds, bytes = cpu_seconds(), Sys.maxrss()
    # Streaming is the quicker and smaller way, and leaves out the assembly of the file.
    Profile.take_heap_snapshot("snapshot"; streaming=true)
    println(cpu_seconds() - seconds, " ", Sys.maxrss() - bytes)
else
    println("ready")
    flush(stdout)
    read(stdin)
end
