# Keeps known amounts through each kind of holder, amid ten times as much garbage. Prints the bytes
# that each function allocated, which for those named keep_* is what they keep.
mutable struct Session
    id::Int
    buffer::Vector{Float64}
end
mutable struct Node
    next::Union{Node,Nothing}
    payload::NTuple{30,Int}
end
module Store
mutable struct State
    inline::Tuple{Int,Base.RefValue{Any}}
end
const STATE = State((0, Ref{Any}(nothing)))
end

const COUNT, ROUNDS = 24_000, 40
const CACHE = sizehint!(Dict{Int,Session}(), 2COUNT)
const LINES = sizehint!(String[], COUNT)
const BY_THREAD = [sizehint!(Any[], COUNT) for _ in 1:2]
const SINK = Ref{Any}()
handler = let seen = sizehint!(Any[], COUNT)
    value -> push!(seen, value)
end
let memo = sizehint!(Any[], COUNT)
    global memoize(value) = push!(memo, value)
end
dropped = sizehint!(Any[], COUNT)

node(next) = Node(next, ntuple(identity, Val(30)))
@noinline keep_in_dict(range) = for i in range CACHE[i] = Session(i, zeros(30)) end
@noinline keep_in_vector(range) = for _ in range push!(LINES, "x"^300) end
@noinline keep_in_struct(range, head = Store.STATE.inline[2]) = for _ in range head[] = node(head[]) end
@noinline keep_in_closure(range) = for _ in range handler(node(nothing)) end
@noinline keep_in_method(range) = for _ in range memoize(node(nothing)) end
@noinline keep_in_task(range, list) = for _ in range push!(list, node(nothing)) end
@noinline keep_on_thread(range, list) = for _ in range push!(list, node(nothing)) end
@noinline drop_at_last(range, list) = for _ in range push!(list, node(nothing)) end
@noinline garbage(range) = for _ in range, _ in 1:13 SINK[] = zeros(100) end

function worker(requests, replies)
    list = sizehint!(Any[], COUNT)
    for range in requests
        put!(replies, @allocated keep_in_task(range, list))
    end
    return list
end

function main()
    requests, replies = Channel{UnitRange{Int}}(), Channel{Int}()
    Store.STATE.inline[2][] = nothing
    global waiting = @async worker(requests, replies)
    bytes = Dict{Any,Int}()
    note(name, amount) = bytes[name] = get(bytes, name, 0) + amount
    foreach(f -> precompile(f, (UnitRange{Int},)), (keep_in_dict, keep_in_vector, keep_in_struct, keep_in_closure, keep_in_method, garbage))
    for range in [1:0, [first:first+COUNT÷ROUNDS-1 for first in 1:COUNT÷ROUNDS:COUNT]...]
        for f in (keep_in_dict, keep_in_vector, keep_in_struct, keep_in_closure, keep_in_method, garbage)
            note(f, @allocated f(range))
        end
        put!(requests, range)
        note(keep_in_task, take!(replies))
        drop_at_last(range, dropped)
        Threads.@threads :static for thread in 1:2
            keep_on_thread(range, BY_THREAD[thread])
            garbage(range[1:end÷2])
        end
        isempty(range) && empty!(bytes) # that round was for the compiler
    end
    bytes[keep_on_thread] = 2bytes[keep_in_task]
    bytes[garbage] *= 2
    foreach(pair -> println(pair[1], " ", pair[2]), bytes)
end

main()
GC.enable(false)
dropped = nothing
garbage(1:1000)
