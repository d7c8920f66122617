weigh(x::Int) = sum(k -> sqrt(k + x), 1:20_000)
weigh(x::Float64) = sum(k -> cbrt(k + x), 1:5_000)
function solve(n)
    total = 0.0
    for i in 1:n
        total += weigh(i)
        total += weigh(float(i))
    end
    return total
end
parts = map(1:2) do _
    solve(1500)
end
