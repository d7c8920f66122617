# Two callers share each parallel kernel, 3:1. The kernel's code is the same for both, but its tasks
# end in `heavy` or in `light`, so that each sample shows which caller is right.
using Base.Threads

const SINK = Ref(0.0)
@inline function burn(steps)
    x = SINK[]
    for _ in 1:steps
        x = sqrt(x + 1.0)
    end
    SINK[] = x
    return nothing
end
@noinline heavy(steps) = burn(steps)
@noinline light(steps) = burn(steps + 1)
@noinline work(is_heavy::Bool, steps::Int) = is_heavy ? heavy(steps) : light(steps)

const STEPS = 4_000_000 # for each call of a kernel

@noinline function by_threads(is_heavy)
    @threads for _ in 1:8
        work(is_heavy, STEPS ÷ 8)
    end
end

@noinline function by_async(is_heavy)
    @sync for _ in 1:2
        @async work(is_heavy, STEPS ÷ 2)
    end
end

@noinline function by_small_tasks(is_heavy)
    @sync for _ in 1:2000
        @spawn work(is_heavy, STEPS ÷ 2000)
    end
    GC.gc(false) # so that the other caller's tasks take these addresses
end

@noinline by_nesting(is_heavy) = wait(@spawn middle(is_heavy))
@noinline function middle(is_heavy)
    @threads for _ in 1:2
        wait(@spawn work(is_heavy, STEPS ÷ 2))
    end
end

const UNAWAITED = Task[]
@noinline by_leaving(is_heavy) = push!(UNAWAITED, @spawn work(is_heavy, STEPS))

@noinline function by_recursion(is_heavy, levels=9)
    levels == 0 && return work(is_heavy, STEPS >> 9)
    left, right = @spawn(by_recursion(is_heavy, levels - 1)),
                  @spawn(by_recursion(is_heavy, levels - 1))
    wait(left)
    return wait(right)
end

# C code lies between the caller and the spawn, and leaves no chain of frame pointers.
@noinline function compare(first::Ptr{Bool}, ::Ptr{Bool})::Cint
    is_heavy = unsafe_load(first)
    wait(@spawn work(is_heavy, STEPS))
    return 0
end
@noinline function by_callback(is_heavy)
    callback = @cfunction(compare, Cint, (Ptr{Bool}, Ptr{Bool}))
    ccall(:qsort, Cvoid, (Ptr{Bool}, Csize_t, Csize_t, Ptr{Cvoid}), fill(is_heavy, 2), 2, 1, callback)
end

# The task's stack is deeper than a sample's copy of it.
@noinline dive(depth, is_heavy) =
    depth == 0 ? (work(is_heavy, 3STEPS); 0) : dive(depth - 1, is_heavy) + dive_step()
@noinline dive_step() = Int(SINK[] < 0)
@noinline by_depth(is_heavy) = wait(@spawn dive(3000, is_heavy))

@noinline by_turns(is_heavy) = by_threads(is_heavy)

@noinline heavy_caller(kernel) = foreach(_ -> kernel(true), 1:3)
@noinline light_caller(kernel) = (kernel(false); nothing)

for kernel in (by_threads, by_async, by_small_tasks, by_nesting, by_leaving, by_recursion,
               by_callback, by_depth)
    heavy_caller(kernel)
    light_caller(kernel)
end
foreach(wait, UNAWAITED)
foreach(wait, [@spawn(heavy_caller(by_turns)), @spawn(light_caller(by_turns))])

# These two stacks are the same, but for the interpreter's line.
by_threads(true) # the heavy statement
by_threads(false) # the light statement

# What a task sees of itself is as without Auger.
names(trace) = [frame.func for ip in trace for frame in StackTraces.lookup(ip)]
println(last(names(fetch(@spawn backtrace()))))
failed = @spawn error("expected")
println(try wait(failed) catch problem; typeof(problem) end)
