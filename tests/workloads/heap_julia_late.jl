# Loads the agent into a Julia that is already running, and samples only the middle call.
const SINK = Ref{Any}()
@noinline keep(value) = (SINK[] = value; nothing)
@noinline before() = keep(zeros(10^7))
@noinline after() = keep(zeros(10^7))
@noinline function during()
    keep(zeros(10^7))
    for i in 1:2_500_000
        keep(Ref(1.0i))
    end
end

const SWITCH = Libc.Libdl.dlsym(Libc.Libdl.dlopen(ARGS[1]), :auger_agent_heap)
foreach(f -> precompile(f, ()), (before, during, after))
for _ in 1:2
    before()
    @assert ccall(SWITCH, Cint, (Cint,), 1) == 1
    during()
    @assert ccall(SWITCH, Cint, (Cint,), 0) == 0
    after()
end
