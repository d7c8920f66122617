# Later numbers cost more, and @threads gives all of those to the last thread.
count_divisors(n::Int)::Int = count(d -> n % d == 0, 1:n)

function tabulate(numbers::Vector{Int})::Vector{Int}
    counts = similar(numbers)
    Threads.@threads for i in eachindex(numbers)
        counts[i] = count_divisors(numbers[i])
    end
    return counts
end

tabulate([i^3 for i in 1:200])
