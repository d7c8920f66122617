# Turns what Profile and Profile.Allocs collected into the records of a script.

import Profile

"Writes each place once, before the first sample that uses it."
struct SampleWriter
    script::IOBuffer
    full_signatures::Bool
    lidict::Union{AbstractDict,Nothing}
    address_keys::Dict{UInt,Int}
    frame_keys::Dict{Vector{StackFrame},Int}
    type_names::IdDict{Any,String}
end

function SampleWriter(script::IOBuffer, full_signatures::Bool, lidict=nothing)
    return SampleWriter(script, full_signatures, lidict, Dict(), Dict(), IdDict())
end

"`period_ns` is 0 when there are no CPU samples."
function write_collected(script::IOBuffer, rank::String, period_ns::Int, has_heap::Bool;
                         start::Float64=time(), seconds::Float64=0.0)::Nothing
    write_record(script, "collected", gethostname(), period_ns, Int(has_heap),
                 round(Int, start * 1e9), round(Int, max(seconds, 0.0) * 1e9))
    return write_process(script, rank)
end

function add_place(writer::SampleWriter, frames::Vector{StackFrame}, address::UInt)::Int
    key = length(writer.address_keys) + length(writer.frame_keys) + 1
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
function place_keys(writer::SampleWriter, backtrace::Vector{UInt})::Vector{Int}
    keys, at = Int[], 1
    while at <= length(backtrace)
        if backtrace[at] == typemax(UInt) && at < length(backtrace)
            header = backtrace[at+1]
            at += 2 + Int(header & 7) + Int(header >> 3 & 7)
        else
            backtrace[at] == 0 || push!(keys, address_key(writer, backtrace[at]))
            at += 1
        end
    end
    return keys
end

function place_keys(writer::SampleWriter, stack::Vector{StackFrame})::Vector{Int}
    keys, first = Int[], 1
    for last in eachindex(stack)
        stack[last].inlined && last < length(stack) && continue
        frames = stack[first:last]
        first = last + 1
        # Decoding took the parts of an interpreter's frame for addresses.
        is_nameless(frames[end]) && instance_of(frames[end]) === nothing && continue
        push!(keys, get!(() -> add_place(writer, frames, UInt(frames[end].pointer)), writer.frame_keys, frames))
    end
    return keys
end

function write_sample(writer::SampleWriter, keys::Vector{Int}, @nospecialize(fields::Union{String,Int}...))::Nothing
    write(writer.script, "sample")
    write_fields(writer.script, fields...)
    foreach(key -> print(writer.script, '\t', key), keys)
    write(writer.script, '\n')
    return nothing
end

task_name(task::UInt)::String = task == 0 ? "" : "0x" * string(task; base=16)

# A backtrace, its thread, its task, and whether the thread slept.
const Tick = Tuple{Vector{UInt},UInt,UInt,Bool}

function count_ticks(data::Vector{UInt})::Dict{Tick,Int}
    counts, first, has_meta = Dict{Tick,Int}(), 1, Profile.has_meta(data)
    for last in eachindex(data)
        (has_meta ? Profile.is_block_end(data, last) : data[last] == 0) || continue
        if has_meta
            is_sleeping = data[last-Profile.META_OFFSET_SLEEPSTATE] == 2
            tick = (data[first:last-Profile.META_OFFSET_THREADID-1], data[last-Profile.META_OFFSET_THREADID],
                    data[last-Profile.META_OFFSET_TASKID], is_sleeping)
        else
            tick = (data[first:last-1], UInt(0), UInt(0), false)
        end
        if has_meta || last > first
            counts[tick] = get(counts, tick, 0) + 1
        end
        first = last + 1
    end
    return counts
end

function write_ticks(writer::SampleWriter, counts::Dict{Tick,Int}, period_ns::Int)::Nothing
    for ((backtrace, thread, task, is_sleeping), count) in counts
        write_sample(writer, place_keys(writer, backtrace), count, is_sleeping ? 0 : count * period_ns, 0, 0,
                     thread == 0 ? "" : string(thread), task_name(task), "", Int(is_sleeping))
    end
end

mutable struct Allocated
    const type::Any
    const task::UInt
    const keys::Vector{Int}
    objects::Int
    bytes::Int
end

function add!(total::Allocated, size::Integer)::Nothing
    total.objects += 1
    total.bytes += size
    return nothing
end

raw_allocations()::Profile.Allocs.RawResults = ccall(:jl_fetch_alloc_profile, Profile.Allocs.RawResults, ())

# Profile.Allocs.fetch would copy every frame of every sample, which takes gigabytes.
function total_allocations(writer::SampleWriter, raw::Profile.Allocs.RawResults, skipped::Int=0)::Vector{Allocated}
    totals, identity = Dict{Vector{UInt},Allocated}(), UInt[]
    for index in skipped+1:Int(raw.num_allocs)
        sample = unsafe_load(raw.allocs, index)
        depth = Int(sample.backtrace.size)
        resize!(identity, depth)
        GC.@preserve identity unsafe_copyto!(pointer(identity), sample.backtrace.data, depth)
        push!(identity, UInt(sample.type), UInt(sample.task))
        total = get(totals, identity, nothing)
        if total === nothing
            total = Allocated(Profile.Allocs.load_type(sample.type), UInt(sample.task),
                              place_keys(writer, identity[1:depth]), 0, 0)
            totals[copy(identity)] = total
        end
        add!(total, sample.size)
    end
    return collect(values(totals))
end

function total_allocations(writer::SampleWriter, results::Profile.Allocs.AllocResults)::Vector{Allocated}
    totals, identity = Dict{Vector{UInt},Allocated}(), UInt[]
    for sample in results.allocs
        empty!(identity)
        for frame in sample.stacktrace
            push!(identity, frame.pointer == 0 ? hash(frame) : frame.pointer)
        end
        push!(identity, objectid(sample.type), UInt(sample.task))
        total = get(totals, identity, nothing)
        if total === nothing
            total = Allocated(sample.type, UInt(sample.task), place_keys(writer, sample.stacktrace), 0, 0)
            totals[copy(identity)] = total
        end
        add!(total, sample.size)
    end
    return collect(values(totals))
end

function write_allocations(writer::SampleWriter, totals::Vector{Allocated}, rate::Float64)::Nothing
    for total in totals
        type = get!(() -> type_text(total.type), writer.type_names, total.type)
        write_sample(writer, total.keys, 0, 0, round(Int, total.objects / rate), round(Int, total.bytes / rate),
                     "", task_name(total.task), type, 0)
    end
end
