# Makes a type of each exponent, so that Julia compiles for each.
power_sum(::Val{N}) where {N} = sum(x -> x^N, 1.0:10.0)

function tabulate(count::Int)::Nothing
    for n in 1:count
        println(power_sum(Val(n)))
    end
end

tabulate(30)
