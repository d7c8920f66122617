# Each function allocates in one way. Prints its name and what @allocated says.
mutable struct Particle{T}
    x::T
    y::T
    z::T
end

const SINK = Ref{Any}()
const PIECE = zeros(Int16, 2000)
@noinline keep(value) = (SINK[] = value; nothing)

@noinline function structs(n)
    for i in 1:n
        keep(Particle(1.0i, 2.0, 3.0)) # the line of the structs
    end
end
@noinline boxes(n) = for i in 1:n keep(i + 1000) end
@noinline small_arrays(n) = for _ in 1:n keep(Vector{Float64}(undef, 20)) end
@noinline medium_arrays(n) = for _ in 1:n keep(Vector{Int32}(undef, 1500)) end
@noinline large_arrays(n) = for _ in 1:n keep(Matrix{Int64}(undef, 500, 500)) end
@noinline strings(n) = for i in 1:n keep(repeat('x', 2 + i % 40)) end
@noinline tuples(n) = for i in 1:n keep((a = i, b = Val(:c), d = (1.0, 'e'))) end
@noinline function pushes(n)
    for _ in 1:n
        grown = Int16[]
        for _ in 1:1000
            append!(grown, PIECE)
        end
        keep(grown)
        keep(UInt128[]) # must not lend its type to the buffer before it
    end
end
@noinline leaks_in_c(size) = keep(ccall((:library_leaks, "./libleaky.so"), Cvoid, (Csize_t,), size))
# A collection runs between this array's data and its header, and the finalizers make arrays too.
@noinline function with_finalizers()
    for _ in 1:10
        finalizer(_ -> keep((Any[1], zeros(Int8, 100_000))), Ref(1))
    end
    keep(Vector{UInt16}(undef, 200_000_000))
end
@noinline last_of_its_thread() = keep(Vector{Float32}(undef, 10_000_000))

function main()
    # Code compiled in a program's last milliseconds may be gone before a busy recorder reads it.
    precompile(last_of_its_thread, ())
    for (f, n) in ((structs, 2_500_000), (boxes, 5_000_000), (small_arrays, 400_000),
                   (medium_arrays, 15_000), (large_arrays, 40), (strings, 2_000_000),
                   (tuples, 2_500_000), (pushes, 10))
        precompile(f, (Int,))
        println(f, " ", @allocated Base.invokelatest(f, n))
    end
    with_finalizers()
    leaks_in_c(50_000_000)
    fetch(Threads.@spawn last_of_its_thread())
end
main()
