"""
    Auger.stacks([io]; pid=getpid(), json=false)

Prints what each thread and task of this process and its children is doing now, with equal stacks
grouped, and names any deadlock. This is `auger stacks`. Nothing is stopped.
"""
function stacks(io::IO=stdout; pid::Integer=getpid(), json::Bool=false)::Nothing
    # The permission extends to this process's children, of which the program will be one.
    pid == getpid() && Probe.CURRENT[] === nothing && Probe.admit_reader(Int(getpid()))
    warnings = Probe.Finding[]
    arguments = ["stacks", "--pid", string(pid), "--format", json ? "json" : "text"]
    write(io, Probe.call(Probe.program().path, arguments, UInt8[], warnings))
    foreach(warning -> @warn(chopprefix(warning.sentence, "auger: warning: ")), warnings)
    return nothing
end
