# Usage: allocate.jl arrays|tiny ROUNDS [RATE]. Prints the seconds and the bytes of a warm run,
# which with RATE is under Profile.Allocs.
const SINK = Ref{Any}()

# A relaxation that makes temporaries at each step, as vectorised code does.
function arrays(rounds)
    field = collect(range(0, 1; length = 200))
    for _ in 1:rounds
        smoothed = (field[1:end-2] .+ field[3:end]) ./ 2
        field = vcat(0.0, sin.(smoothed) .+ 0.1, 1.0)
    end
    SINK[] = field
end

@noinline keep(value) = (SINK[] = value; nothing)
tiny(rounds) = for i in 1:rounds keep(Ref(i)) end

const WORK = ARGS[1] == "arrays" ? arrays : tiny
const ROUNDS = parse(Int, ARGS[2])
WORK(1000)
if length(ARGS) > 2
    using Profile
    Profile.Allocs.start(sample_rate = parse(Float64, ARGS[3]))
end
result = @timed WORK(ROUNDS)
println(result.time, " ", result.bytes)
