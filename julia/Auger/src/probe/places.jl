# Says what Julia knows about code addresses: those that Profile collected, and any that the recorder
# could not name from outside.

using Base.StackTraces: StackFrame

const LONGEST_ARGUMENTS = 200
const KNOWN_ARGUMENTS = IdDict{Core.MethodInstance,String}()
# Code is never unloaded, and a lookup in a system image is slow.
const KNOWN_FRAMES = Dict{UInt,Vector{StackFrame}}()

function frames_at(address::UInt)::Vector{StackFrame}
    return get!(() -> StackTraces.lookup(Ptr{Cvoid}(address)), KNOWN_FRAMES, address)
end

function instance_of(frame::StackFrame)::Union{Core.MethodInstance,Nothing}
    code = frame.linfo
    code isa Core.CodeInstance && (code = code.def)
    return code isa Core.MethodInstance && code.def isa Method ? code : nothing
end

function type_text(@nospecialize(type))::String
    text = IOBuffer()
    try
        Base.invokelatest(show, IOContext(text, :compact => true, :module => Main), type)
    catch problem
        problem isa InterruptException && rethrow()
        return "?" # a package's own way of showing its types failed
    end
    return String(take!(text))
end

function argument_text(@nospecialize(type))::String
    type isa Core.TypeofVararg || return "::" * type_text(type)
    return "::" * type_text(Base.unwrapva(type)) * "..."
end

function arguments_of(instance::Core.MethodInstance)::String
    method = instance.def::Method
    types = collect(Any, (Base.unwrap_unionall(instance.specTypes)::DataType).parameters)
    # The body of a method with keywords takes those, then the function, then the rest.
    hidden = method.nkw > 0 ? method.nkw + 2 : types[1] === typeof(Core.kwcall) ? 3 : 1
    text = join(String[argument_text(type) for type in types[hidden+1:end]], ", ")
    if method.nkw > 0
        names = Base.method_argnames(method)
        text *= "; " * join(String[string(names[i]) * argument_text(types[i]) for i in 2:method.nkw+1], ", ")
    end
    return Base.type_depth_limit("($text)", LONGEST_ARGUMENTS)
end

"A path as a profile holds it."
with_slashes(path::String)::String = on_windows() ? replace(path, '\\' => '/') : path

function dll_holding(address::UInt)::Tuple{String,UInt}
    from_address_uncounted, handle = 0x6, Ref(C_NULL)
    found = ccall((:GetModuleHandleExW, "kernel32"), Cint, (UInt32, UInt, Ref{Ptr{Cvoid}}),
                  from_address_uncounted, address, handle) != 0
    return found ? (with_slashes(Base.Libc.Libdl.dlpath(handle[])), UInt(handle[])) : ("[jit]", UInt(0))
end

"The path and the start of the library that the loader has put at `address`."
function library_holding(address::UInt)::Tuple{String,UInt}
    Sys.iswindows() && return dll_holding(address)
    info = Ref((C_NULL, C_NULL, C_NULL, C_NULL))
    found = ccall(:dladdr, Cint, (UInt, Ptr{Cvoid}), address, info) != 0
    path, start = info[]
    return found && path != C_NULL ? (normpath(unsafe_string(Ptr{UInt8}(path))), UInt(start)) : ("[jit]", UInt(0))
end

library_at(address::UInt)::String = first(library_holding(address))
runtime_library()::String = with_slashes(realpath(library_at(UInt(cglobal(:jl_gc_collect)))))
runtime_start()::UInt = last(library_holding(UInt(cglobal(:jl_gc_collect))))

function write_process(script::IOBuffer, rank::String)::Nothing
    return write_record(script, "process", Int(getpid()), rank, runtime_library())
end

is_nameless(frame::StackFrame)::Bool = frame.func === Symbol("")

function write_frame(script::IOBuffer, frame::StackFrame)::Nothing
    instance = frame.from_c ? nothing : instance_of(frame)
    method = instance === nothing ? nothing : instance.def::Method
    start_line = method !== nothing && basename(String(method.file)) == basename(String(frame.file)) ? method.line : 0
    return write_fields(script, String(frame.func), with_slashes(String(frame.file)), max(frame.line, 0),
                        Int(max(start_line, 0)), Int(!frame.from_c))
end

"`frames` has the innermost first."
function write_place(script::IOBuffer, key::Int, frames::AbstractVector{StackFrame}, library::String,
                     full_signatures::Bool)::Nothing
    outer = frames[end]
    instance = instance_of(outer)
    write(script, "place")
    if outer.from_c && instance !== nothing && is_nameless(outer)
        # The entry for dynamic calls, which has no debug information.
        write_fields(script, key, "[jit]", "jfptr_$((instance.def::Method).name)_0", "", "", "", 0, 0, 0)
    elseif is_nameless(outer)
        name = library == "[jit]" ? "[unknown]" : "[$(basename(library))]"
        write_fields(script, key, library, "", "", name, "", 0, 0, 0)
    elseif outer.from_c && occursin(r"^(jfptr|jlplt|jlcapi|tojlinvoke)", String(outer.func))
        write_fields(script, key, "[jit]", String(outer.func), "", "", "", 0, 0, 0)
    else
        arguments = full_signatures && !outer.from_c && instance !== nothing ?
                    get!(() -> arguments_of(instance), KNOWN_ARGUMENTS, instance) : ""
        write_fields(script, key, library, "", arguments)
        foreach(frame -> write_frame(script, frame), frames)
    end
    write(script, '\n')
    return nothing
end

"The records that name this process's part of a recording. `questions` are the program's."
function answer(questions::String, rank::String, full_signatures::Bool)::Vector{UInt8}
    script = IOBuffer()
    write_process(script, rank)
    for line in eachsplit(questions, '\n'; keepempty=false)
        pid, location, address = split(line, ' ')
        parse(Int, pid) == getpid() || continue
        frames = frames_at(parse(UInt, address))
        (isempty(frames) || (is_nameless(frames[end]) && instance_of(frames[end]) === nothing)) && continue
        write_place(script, parse(Int, location), frames, "[jit]", full_signatures)
    end
    return take!(script)
end
