# Prints one profile in each layout, and beside them what Profile's own data says.
using Profile

@noinline leaf(n) = (s = 0.0; for i in 1:n; s += sin(i); end; s)
@noinline descend(depth, n) = depth == 0 ? leaf(n) : descend(depth - 1, n) + 1
work(n) = descend(60, 3n) + leaf(n)

work(1)
@profile work(3_000_000)
data = Profile.fetch()
frames = Profile.getdict(data)

layouts = [
    "tree" => (;),
    "flat" => (; format = :flat),
    "native" => (; C = true),
    "threads" => (; groupby = [:thread, :task]),
    "flat-threads" => (; format = :flat, groupby = :thread),
    "addresses" => (; combine = false),
    "recursion" => (; recur = :flat),
    "pruned" => (; mincount = 5, maxdepth = 12),
]
for (name, options) in layouts, width in (100, 500)
    open("$name-$width.txt", "w") do io
        context = IOContext(io, :displaysize => (24, width), :color => width == 100)
        Profile.print(context, data, frames; options...)
    end
end

stacks = Vector{Symbol}[[]]
for ip in Profile.strip_meta(data)
    ip == 0 ? push!(stacks, []) : append!(stacks[end], [frame.func for frame in frames[ip]])
end
println(count(stack -> :leaf in stack, stacks), " ", count(stack -> :descend in stack, stacks))
