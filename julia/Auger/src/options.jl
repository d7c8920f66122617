# The keywords of the macros and functions. Those that PProf.jl has mean the same here.

const DEFAULT_HEAP_BYTES = 512 * 1024
const DEFAULT_PERIOD_NS = 1_000_000

Base.@kwdef struct Options
    web::Bool = true
    webhost::String = "localhost"
    webport::Int = 57599
    out::String = "profile.pb.gz"
    from_c::Bool = true
    full_signatures::Bool = true
    drop_frames::Union{AbstractString,Regex,Nothing} = nothing
    keep_frames::Union{AbstractString,Regex,Nothing} = nothing
    ui_relative_percentages::Bool = true
    sampling_delay::Union{Int,Nothing} = nothing
    frame_for_type::Bool = false
    heap::Union{Bool,Int} = false
    wall::Bool = false
end

const DELAY_ADVICE = "sampling_delay is a whole number of nanoseconds"

function check_option(name::Symbol, @nospecialize(value))::Nothing
    hasfield(Options, name) ||
        throw(ArgumentError("Auger has no option $name. It has $(join(fieldnames(Options), ", "))."))
    try
        convert(fieldtype(Options, name), value)
        # Every view of the profile would fail on a bad pattern.
        name in (:drop_frames, :keep_frames) && value isa AbstractString && Regex(value)
    catch problem
        problem isa InterruptException && rethrow()
        advice = name === :sampling_delay ? DELAY_ADVICE :
                 problem isa ErrorException ? problem.msg : "its type is $(fieldtype(Options, name))"
        throw(ArgumentError("$name cannot be $(repr(value)): $advice"))
    end
    return nothing
end

function checked_options(; keywords...)::Options
    for (name, value) in keywords
        check_option(name, value)
    end
    options = Options(; keywords...)
    something(options.sampling_delay, 1) >= 1 || throw(ArgumentError("$DELAY_ADVICE, at least 1"))
    options.heap >= 0 || throw(ArgumentError("heap is true, false or a number of bytes"))
    0 <= options.webport <= 65535 || throw(ArgumentError("webport must be from 0 to 65535"))
    return options
end

function probe_settings(options::Options)::Probe.Settings
    period_ns = something(options.sampling_delay, DEFAULT_PERIOD_NS)
    50_000 <= period_ns <= 10^9 || throw(ArgumentError("$DELAY_ADVICE, from 50_000 to 10^9"))
    return (; period_ns, heap_bytes=options.heap === true ? DEFAULT_HEAP_BYTES : Int(options.heap),
            wall=options.wall, full_signatures=options.full_signatures)
end

"The file to write. It fails now if it would fail after the work."
function output_file(options::Options)::String
    file = abspath(endswith(options.out, ".pb.gz") ? options.out : options.out * ".pb.gz")
    write_access = 2
    refusal = Sys.iswindows() ? ccall(:_waccess, Cint, (Cwstring, Cint), dirname(file), write_access) :
              ccall(:access, Cint, (Cstring, Cint), dirname(file), write_access)
    if isdir(file) || refusal != 0
        cause = isdir(file) ? "it is a folder" : Libc.strerror()
        throw(ArgumentError("cannot write $file: $cause; choose another place with out=\"...\""))
    end
    return file
end

pattern_text(pattern::AbstractString)::String = pattern
function pattern_text(pattern::Regex)::String
    return (pattern.compile_options & Base.PCRE.CASELESS != 0 ? "(?i)" : "") * pattern.pattern
end

function write_options(script::IOBuffer, options::Options)::Nothing
    Probe.write_record(script, "option", "from_c", Int(options.from_c))
    Probe.write_record(script, "option", "full_signatures", Int(options.full_signatures))
    Probe.write_record(script, "option", "frame_for_type", Int(options.frame_for_type))
    for name in (:drop_frames, :keep_frames)
        pattern = getfield(options, name)
        pattern === nothing || Probe.write_record(script, "option", String(name), pattern_text(pattern))
    end
end
