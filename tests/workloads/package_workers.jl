# One local worker, and one on each host that the arguments name. None of them has the package.
using Auger # before there are workers, on which Distributed would load it too
using Distributed

addprocs(1; env=["JULIA_LOAD_PATH" => "@stdlib"])
if !isempty(ARGS)
    # Only local workers inherit the master's flags.
    options = (sshflags=`-F ssh_config`, dir="/tmp", env=["JULIA_LOAD_PATH" => "@stdlib"],
               exeflags=`--compile=min -O0`)
    addprocs([ARGS[1]]; options...)
    julia = joinpath(Sys.BINDIR, "julia")
    addprocs([ARGS[2]]; exename=`/tmp/auger record --quiet -o run/ -- $julia`, options...)
end
@everywhere include_string(Main, $(read("package_work.jl", String)), "package_work.jl")

# The ccall has the work compiled even under --compile=min.
@everywhere compiled_heavy(seconds) = (ccall(:getpid, Cint, ()); heavy(seconds))

# Process n works for n tenths of a second.
everyone(ids, scale) = foreach(wait, [remotecall(compiled_heavy, id, scale * id) for id in ids])
everyone(procs(), 0.0)
println((Auger.@profile out = "all" @elapsed everyone(procs(), 0.1)).value)

victim = isempty(ARGS) ? 2 : 3
Auger.@profile out = "survivors" begin
    everyone(procs(), 0.1)
    remote_do(Core.eval, victim, Main, :(ccall(:kill, Cint, (Cint, Cint), getpid(), 9)))
    timedwait(() -> !(victim in procs()), 120.0)
end
rmprocs(setdiff(procs(), 1))
