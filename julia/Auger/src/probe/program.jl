# Finds and runs the auger program.

const SCRIPT_HEADER = "auger-julia 2"
const SCRIPT_REVISION = 3
const INSTALL_ADVICE = "Install Auger's Debian package, tarball or zip, or run `make install` in its " *
                       "source (see docs/install.md). Then put `auger` on PATH, or set " *
                       "ENV[\"AUGER\"] to its path."

# A function, so that a test can take the paths for Windows elsewhere.
on_windows()::Bool = Sys.iswindows()

struct Program
    path::String
    agent::String
end

"One of a profile's warnings. Decisions go by the code; the sentence is only shown."
struct Finding
    code::String
    sentence::String
end

const KNOWN_PROGRAMS = Dict{String,Program}()

"The program's path, or `nothing`."
function program_path()::Union{String,Nothing}
    given = get(ENV, "AUGER", "")
    return Sys.which(isempty(given) ? "auger" : given)
end

"0 for a program that does not know the question."
function revision(path::String)::Int
    output = memory_file()
    wait(spawn(path, ["julia", "revision"], devnull, output, devnull))
    return something(tryparse(Int, String(take_content(output))), 0)
end

function program()::Program
    path = program_path()
    if path === nothing
        given = get(ENV, "AUGER", "")
        cause = isempty(given) ? "The auger program is not on PATH." :
                "AUGER is set to $(repr(given)), which is no program."
        error("$cause $INSTALL_ADVICE")
    end
    return get!(KNOWN_PROGRAMS, path) do
        greeting = split(String(call(path, ["julia", "hello"])), '\n')
        (length(greeting) > 1 && greeting[1] == SCRIPT_HEADER && revision(path) >= SCRIPT_REVISION) ||
            error("$path does not match this Auger.jl. Install both from one release.")
        Program(path, greeting[2])
    end
end

# Unlike a pipe it needs no task to serve it, which Ctrl-C could land in.
function memory_file()::IOStream
    on_windows() && return last(mktemp())
    close_on_exec = 1
    descriptor = ccall(:memfd_create, Cint, (Cstring, Cuint), "auger", close_on_exec)
    systemerror("memfd_create", descriptor < 0)
    return fdio(descriptor, true)
end

# A write past the limit would end Julia with SIGXFSZ, even in a file in memory.
function check_size_limit(size::Int)::Nothing
    on_windows() && return nothing
    file_size, limits = 1, zeros(UInt64, 2)
    ccall(:getrlimit, Cint, (Cint, Ptr{UInt64}), file_size, limits) == 0 && size > limits[1] &&
        error("the profile needs a file of $size bytes, and the limit is $(limits[1]); raise ulimit -f")
    return nothing
end

function take_content(file::IOStream)::Vector{UInt8}
    content = on_windows() ? read(seekstart(file)) : read("/proc/self/fd/$(Base.cconvert(Cint, fd(file)))")
    close(file)
    return content
end

function failure_text(process::Base.Process, messages::IOStream)::String
    text = strip(replace(String(take_content(messages)), r"^auger: "m => ""))
    return isempty(text) ? "it ended with status $(process.exitcode), signal $(process.termsignal)" : text
end

# In a session of its own, so that the terminal's Ctrl-C reaches only Julia.
function spawn(path::String, arguments::Vector{String}, input, output, messages)::Base.Process
    return run(Cmd(Cmd([path; arguments]); detach=true), input, output, messages; wait=false)
end

"Runs the program to its end, and returns its output. Its warnings are added to `warnings`."
function call(path::String, arguments::Vector{String}, content::Vector{UInt8}=UInt8[],
              warnings::Vector{Finding}=Finding[])::Vector{UInt8}
    check_size_limit(length(content))
    input, output, messages = memory_file(), memory_file(), memory_file()
    try
        write(input, content)
        flush(input)
        seekstart(input)
        process = spawn(path, arguments, input, output, messages)
        success(process) || error("$path: $(failure_text(process, messages))")
        for line in eachsplit(String(take_content(messages)), '\n'; keepempty=false)
            fields = split(line, '\t'; limit=2)
            push!(warnings, Finding(length(fields) == 2 ? fields[1] : "", fields[end]))
        end
        return take_content(output)
    finally
        foreach(close, (input, output, messages))
    end
end

"A program that runs until its input closes, as it does however Julia ends."
struct Companion
    process::Base.Process
    pid::Int
    input::Pipe
    output::Pipe
    messages::IOStream
end

function Companion(arguments::Vector{String})
    input, output, messages = Pipe(), Pipe(), memory_file()
    process = spawn(program().path, arguments, input, output, messages)
    pid = getpid(process)
    close(input.out)
    close(output.in)
    return Companion(process, pid, input, output, messages)
end

"Ends it. Returns the rest of its output, and why it failed or else \"\"."
function dismiss(companion::Companion)::Tuple{Vector{UInt8},String}
    close(companion.input.in)
    rest = read(companion.output)
    close(companion.output)
    problem = success(companion.process) ? "" : failure_text(companion.process, companion.messages)
    close(companion.messages)
    return rest, problem
end

# The records of a script are described in the program's src/julia_bridge/script.h.
function write_field(script::IOBuffer, text::String)::Nothing
    is_plain = all(byte -> byte >= 0x20 && byte != UInt8('\\'), codeunits(text))
    write(script, 0x09)
    write(script, is_plain ? text : replace(text, '\\' => "\\\\", '\t' => "\\t", '\n' => "\\n", '\0' => ' '))
    return nothing
end

# `print` would allocate a string for each of millions of numbers.
function write_digits(script::IOBuffer, number::Int)::Nothing
    number >= 10 && write_digits(script, number ÷ 10)
    write(script, UInt8('0') + UInt8(number % 10))
    return nothing
end

function write_field(script::IOBuffer, number::Int)::Nothing
    write(script, 0x09)
    return number < 0 ? print(script, number) : write_digits(script, number)
end

write_each(script::IOBuffer, fields)::Nothing = foreach(field -> write_field(script, field), fields)

function write_fields(script::IOBuffer, @nospecialize(fields::Union{String,Int}...))::Nothing
    for field in fields
        write_field(script, field)
    end
end

function write_record(script::IOBuffer, kind::String, @nospecialize(fields::Union{String,Int}...))::Nothing
    write(script, kind)
    write_fields(script, fields...)
    write(script, '\n')
    return nothing
end

function write_finding(script::IOBuffer, finding::Finding)::Nothing
    return write_record(script, "finding", finding.code, finding.sentence)
end

function write_recording(script::IOBuffer, recording::Vector{UInt8})::Nothing
    write_record(script, "recording", length(recording))
    write(script, recording)
    return nothing
end

"The pprof file that a script describes."
function build(script::IOBuffer, warnings::Vector{Finding}=Finding[])::Vector{UInt8}
    content = prepend!(take!(script), codeunits(SCRIPT_HEADER * "\n"))
    return call(program().path, ["julia", "build-with-codes"], content, warnings)
end
