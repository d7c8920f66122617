# Remembers every answer, for good.
const CACHE = Dict{Int,Vector{Float64}}()

function answer(request::Int)::Nothing
    CACHE[request] = ones(20_000)
    Libc.systemsleep(0.002)
    return nothing
end

foreach(answer, 1:600)
