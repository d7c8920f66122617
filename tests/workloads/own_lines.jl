# Base and the compiler work on behalf of lines 6 and 12. It prints the CPU time of each.
cpu() = ccall(:clock, Clong, ()) / 1e6
function work(numbers)
    start = cpu()
    for _ in 1:4
        sort(numbers)
    end
    return cpu() - start
end
const numbers = rand(1_000_000)
work(rand(2000)); start = cpu()
mapslices(sum, ones(2, 2); dims=1)
compiling = cpu() - start
println(work(numbers), " ", compiling)
