# As faults.jl, for Distributed: `julia -p1 faults_workers.jl SCALE planted_communication`.
using Distributed

const SCALE = parse(Int, ARGS[1])
@everywhere const ROWS = [rand(8) for _ in 1:20_000]
@everywhere score(rows, step) = sum(row -> sum(x -> sin(step * x), row), rows)
@everywhere score(step) = score(ROWS, step)

function planted_communication()
    for step in 1:300SCALE
        remotecall_fetch(score, 2, ROWS, step) # fault: communication
    end
end
function mended_communication()
    for step in 1:300SCALE
        remotecall_fetch(score, 2, step)
    end
end

for name in ARGS[2:end]
    phase = getfield(Main, Symbol(name))
    println(name, " ", @elapsed phase())
end
