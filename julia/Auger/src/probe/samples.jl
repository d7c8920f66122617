# Turns what Profile and Profile.Allocs collected into the records of a script.

import Profile

"Writes each place once, before the first sample that uses it."
struct SampleWriter
    script::IOBuffer
    full_signatures::Bool
    lidict::Union{AbstractDict,Nothing}
    address_keys::Dict{UInt,Int}
    type_names::IdDict{Any,String}
    keys::Vector{Int}
    previous_keys::Vector{Int}
end

function SampleWriter(script::IOBuffer, full_signatures::Bool, lidict=nothing)
    return SampleWriter(script, full_signatures, lidict, Dict(), IdDict(), [], [])
end

"`period_ns` is 0 when there are no CPU samples."
function write_collected(script::IOBuffer, rank::String, period_ns::Int, has_heap::Bool;
                         start::Float64=time(), seconds::Float64=0.0)::Nothing
    write_record(script, "collected", gethostname(), period_ns, Int(has_heap),
                 round(Int, start * 1e9), round(Int, max(seconds, 0.0) * 1e9))
    return write_process(script, rank)
end

function add_place(writer::SampleWriter, frames::Vector{StackFrame}, address::UInt)::Int
    key = length(writer.address_keys) + 1
    known = isempty(frames) ? [StackTraces.UNKNOWN] : frames
    write_place(writer.script, key, known, library_at(address), writer.full_signatures)
    return key
end

function address_key(writer::SampleWriter, address::UInt)::Int
    return get!(writer.address_keys, address) do
        given = writer.lidict === nothing ? nothing : get(writer.lidict, address, nothing)
        frames = given === nothing ? frames_at(address) : given isa StackFrame ? [given] : given
        add_place(writer, convert(Vector{StackFrame}, frames), address)
    end
end

# An interpreter's frame is a marker, a header and some values, none of which is an address.
function add_keys(writer::SampleWriter, backtrace::Vector{UInt})::Nothing
    at = 1
    while at <= length(backtrace)
        if backtrace[at] == typemax(UInt) && at < length(backtrace)
            header = backtrace[at+1]
            at += 2 + Int(header & 7) + Int(header >> 3 & 7)
        else
            backtrace[at] == 0 || push!(writer.keys, address_key(writer, backtrace[at]))
            at += 1
        end
    end
    return nothing
end

# Frames of different specializations are equal, so only their addresses tell them apart.
code_id(address::UInt)::UInt = address
code_id(frame::StackFrame)::UInt = frame.pointer == 0 ? hash(frame) : frame.pointer
code_id(frames::AbstractVector)::UInt = foldl((id, frame) -> hash(id ⊻ code_id(frame)), frames; init=UInt(0))

function add_keys(writer::SampleWriter, stack::Vector{StackFrame})::Nothing
    first = 1
    for (last, outer) in enumerate(stack)
        outer.inlined && last < length(stack) && continue
        frames = view(stack, first:last)
        first = last + 1
        # Decoding took the parts of an interpreter's frame for addresses.
        is_nameless(outer) && instance_of(outer) === nothing && continue
        key = get!(() -> add_place(writer, collect(frames), UInt(outer.pointer)), writer.address_keys, code_id(frames))
        push!(writer.keys, key)
    end
    return nothing
end

function write_sample(writer::SampleWriter, stack::Vector, values::NTuple{4,Int}, labels::NTuple{3,String},
                      is_sleeping::Bool)::Nothing
    script, keys, previous = writer.script, empty!(writer.keys), writer.previous_keys
    add_keys(writer, stack)
    shared = 0
    while shared < min(length(keys), length(previous)) && keys[end-shared] == previous[end-shared]
        shared += 1
    end
    write(script, "sample")
    write_each(script, values)
    write_each(script, labels)
    write_each(script, (Int(is_sleeping), shared))
    write_each(script, view(keys, 1:length(keys)-shared))
    write(script, '\n')
    copy!(previous, keys)
    return nothing
end

task_name(task::UInt)::String = task == 0 ? "" : "0x" * string(task; base=16)

# A backtrace, its thread, its task, and whether the thread slept.
const Tick = Tuple{Vector{UInt},UInt,UInt,Bool}

# The states in a sample's metadata.
const THREAD_SLEPT, TASK_WAS_PICKED = 2, 3

"The samples of threads, or with `of_tasks` those that `Profile.@profile_walltime` took."
function count_ticks(data::Vector{UInt}, of_tasks::Bool=false)::Dict{Tick,Int}
    counts, first, has_meta = Dict{Tick,Int}(), 1, Profile.has_meta(data)
    for last in eachindex(data)
        (has_meta ? Profile.is_block_end(data, last) : data[last] == 0) || continue
        state = has_meta ? data[last-Profile.META_OFFSET_SLEEPSTATE] : UInt(0)
        if has_meta
            thread = data[last-Profile.META_OFFSET_THREADID]
            tick = (data[first:last-Profile.META_OFFSET_THREADID-1], thread > typemax(Int16) ? UInt(0) : thread,
                    data[last-Profile.META_OFFSET_TASKID], state == THREAD_SLEPT)
        else
            tick = (data[first:last-1], UInt(0), UInt(0), false)
        end
        if (has_meta || last > first) && (state == TASK_WAS_PICKED) == of_tasks
            counts[tick] = get(counts, tick, 0) + 1
        end
        first = last + 1
    end
    return counts
end

function write_ticks(writer::SampleWriter, counts::Dict{Tick,Int}, period_ns::Int)::Nothing
    for ((backtrace, thread, task, is_sleeping), count) in counts
        write_sample(writer, backtrace, (count, is_sleeping ? 0 : count * period_ns, 0, 0),
                     (thread == 0 ? "" : string(thread), task_name(task), ""), is_sleeping)
    end
end

"The samples that have one type, task and stack."
mutable struct Allocated{Frame}
    const type::Any
    const task::UInt
    const stack::Vector{Frame}
    const id::UInt
    objects::Int
    bytes::Int
end

function Allocated(@nospecialize(type), task::Ptr, stack::Vector{Frame}, size::Integer) where {Frame}
    id = hash(code_id(stack) ⊻ objectid(type)) ⊻ UInt(task)
    return Allocated{Frame}(type, UInt(task), stack, id, 1, size)
end

Base.hash(total::Allocated, seed::UInt) = hash(total.id, seed)
Base.isequal(a::Allocated, b::Allocated) = a.id == b.id && a.type === b.type && a.task == b.task && a.stack == b.stack

# They keep their order, in which neighbours share most of their stacks.
function add_up(::Type{Frame}, samples)::Vector{Allocated{Frame}} where {Frame}
    totals, seen = Allocated{Frame}[], Dict{Allocated{Frame},Nothing}()
    for sample in samples
        total = getkey(seen, sample, sample)
        if total === sample
            seen[sample] = nothing
            push!(totals, sample)
        else
            total.objects += 1
            total.bytes += sample.bytes
        end
    end
    return totals
end

raw_allocations()::Profile.Allocs.RawResults = ccall(:jl_fetch_alloc_profile, Profile.Allocs.RawResults, ())

# Profile.Allocs.fetch would copy every frame of every sample, which takes gigabytes. These stacks
# stay in Julia's buffer, so they last until Profile.Allocs.clear().
function total_allocations(raw::Profile.Allocs.RawResults, skipped::Int=0)::Vector{Allocated{UInt}}
    return add_up(UInt, Iterators.map(skipped+1:Int(raw.num_allocs)) do index
        sample = unsafe_load(raw.allocs, index)
        stack = unsafe_wrap(Vector{UInt}, sample.backtrace.data, Int(sample.backtrace.size))
        Allocated(Profile.Allocs.load_type(sample.type), sample.task, stack, sample.size)
    end)
end

function total_allocations(results::Profile.Allocs.AllocResults)::Vector{Allocated{StackFrame}}
    return add_up(StackFrame, (Allocated(a.type, a.task, a.stacktrace, a.size) for a in results.allocs))
end

function write_allocations(writer::SampleWriter, totals::Vector{<:Allocated}, rate::Float64)::Nothing
    for (index, total) in enumerate(totals)
        type = get!(() -> type_text(total.type), writer.type_names, total.type)
        # Rounding to the nearest would err the same way for every stack that was seen once.
        dither = ((hash(index) >> 32) + 0.5) / 2^32
        objects, bytes = floor(Int, total.objects / rate + dither), floor(Int, total.bytes / rate + dither)
        write_sample(writer, total.stack, (0, 0, objects, bytes), ("", task_name(total.task), type), false)
    end
end
