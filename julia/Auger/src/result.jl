"""
What `Auger.@profile` returns. It shows as a table of the hottest functions. `value` is the
expression's value, and `file` is the profile's path.
"""
struct Result
    value::Any
    file::String
    content::Vector{UInt8} # the next recording may replace the file
    has_heap::Bool
end

const TABLE_ROWS = 15

function report(result::Result, arguments::String...)::String
    return chomp(String(Probe.call(Probe.program().path, [arguments..., "-"], result.content)))
end

top_table(result::Result, flags::String...)::String =
    report(result, "top", "--no-inlines", "--limit", string(TABLE_ROWS), flags...)

function Base.show(io::IO, result::Result)
    (get(io, :compact, false) || isempty(result.content)) &&
        return print(io, "Auger.Result(", repr(result.file), ")")
    print(io, top_table(result))
    result.has_heap && print(io, "\n\n", top_table(result, "--metric", "alloc_space"), "\n\n", report(result, "memory"))
    return nothing
end

real_file(file::String)::String = ispath(file) ? realpath(file) : file

"Keeps other recordings from `file` until the result is closed. Fails if one of them has it."
function claim(file::String)::IOStream
    target, close_on_exec = real_file(file), 0o2000000
    if Probe.on_windows() # where a claim cannot be held for another process, only tested
        Probe.call(Probe.program().path, ["julia", "claim", target])
        return Probe.memory_file()
    end
    descriptor = ccall(:open, Cint, (Cstring, Cint), dirname(target), close_on_exec)
    descriptor < 0 && return Probe.memory_file() # a folder that cannot be read takes no claim
    folder, messages = fdio(descriptor, true), Probe.memory_file()
    process = Probe.spawn(Probe.program().path, ["julia", "claim", target], folder, devnull, messages)
    if !success(process)
        close(folder)
        error(Probe.failure_text(process, messages))
    end
    close(messages)
    return folder
end

# In one step, since a server may be reading it.
function replace_file(file::String, content::Vector{UInt8})::Nothing
    target = real_file(file)
    temporary = joinpath(dirname(target), ".auger-$(gethostname())-$(getpid())")
    try
        write(temporary, content)
        Probe.on_windows() ? Base.Filesystem.rename(temporary, target) : # C's would not replace
        systemerror("replacing $file", ccall(:rename, Cint, (Cstring, Cstring), temporary, target) != 0)
    finally
        rm(temporary; force=true)
    end
    return nothing
end

function pass_on(warning::Probe.Finding)::Nothing
    warning.code == "heap-coverage-gc-only" && return nothing # true of every heap=true
    @warn warning.sentence _file = nothing
    return nothing
end

"Builds the profile, writes it to `file`, and passes its warnings on."
function save(script::IOBuffer, options::Options, file::String)::Vector{UInt8}
    write_options(script, options)
    warnings = Probe.Finding[]
    content = Probe.build(script, warnings)
    replace_file(file, content)
    foreach(pass_on, warnings)
    return content
end

function present(server::Server, options::Options, file::String)::Nothing
    server.latest = file
    options.web && serve(server, file, options.webhost, options.webport, options.ui_relative_percentages)
    return nothing
end
