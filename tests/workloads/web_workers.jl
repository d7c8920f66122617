# A simulation that computes, allocates, dispatches and calls BLAS. It keeps some of its grids, and
# runs a part as a task. Under `julia -p 2` the workers get uneven shares. An argument multiplies
# its length.
using Distributed

@everywhere begin
    using LinearAlgebra
    BLAS.set_num_threads(1)

    @inline laplacian(u, i, j) = u[i-1, j] + u[i+1, j] + u[i, j-1] + u[i, j+1] - 4u[i, j]

    function diffuse!(next, u)
        for j in 2:size(u, 2)-1, i in 2:size(u, 1)-1
            next[i, j] = u[i, j] + 0.2 * laplacian(u, i, j)
        end
        return next
    end

    function ∇energy(u)
        total = 0.0
        for x in u
            total += exp(-x) * sin(x) # </script><b id="injected">
        end
        return total
    end

    @noinline var"#a\"b</script>"(values) = sum(value -> value * value, values)

    factorize_block(u) = lu(u * u' + I).U[1, 1]

    const HISTORY = Matrix{Float64}[]

    function simulate(steps)
        u, total = rand(300, 300), 0.0
        for step in 1:steps
            for _ in 1:8
                u = diffuse!(copy(u), u)
            end
            push!(HISTORY, copy(u))
            energy = let grid = u
                Threads.@spawn ∇energy(grid)
            end
            total += fetch(energy) + factorize_block(u)
            total += var"#a\"b</script>"(Any[isodd(i) ? i : 0.5i for i in 1:30_000])
        end
        return total
    end
end

@sync for (worker, steps) in zip(workers(), (20, 60) .* parse(Int, get(ARGS, 1, "1")))
    @async remotecall_fetch(simulate, worker, steps)
end
