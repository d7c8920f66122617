# Compiles, dispatches and loads known things, each from a place of its own. Prints the CPU seconds
# of the long compilation.
using LinearAlgebra: BLAS
using Stem, Bare

thread_seconds() = (now = Ref((0, 0)); ccall(:clock_gettime, Cint, (Cint, Ptr{Cvoid}), 3, now); now[][1] + now[][2] / 1e9)

abstract type Shape end
const SHAPES = Any[]
for i in 1:6
    name = Symbol(:Shape, i)
    @eval struct $name <: Shape
        side::Float64
    end
    @eval area(shape::$name) = shape.side > $i
    @eval scaled(shape::$name; by) = shape.side > by
    append!(SHAPES, [@eval $name($side) for side in 1:20])
end

mutable struct Model
    weight::Int
end
(model::Model)(shape) = model.weight > 0
const CALLABLES = Any[Model(i) for i in 1:100]
const MAKERS = Any[Shape1]
const CLOSURES = Any[let i = i; shape -> i > 0 end for i in 1:3]

@noinline by_name(shapes) = for shape in shapes area(shape) end
@noinline by_keyword(shapes) = for shape in shapes scaled(shape; by=2) end
@noinline by_object(shapes) = for model in CALLABLES model(shapes) end
@noinline by_type(shapes) = for _ in shapes MAKERS[1](1.0) end
@noinline by_closure(shapes) = for shape in shapes CLOSURES[1](shape) end

function repeat_for(work, seconds)
    work(SHAPES)
    deadline = thread_seconds() + seconds
    while thread_seconds() < deadline
        for _ in 1:200
            work(SHAPES)
        end
    end
end
for work in (by_name, by_keyword, by_object, by_type, by_closure)
    repeat_for(work, 0.1)
end

# Inference follows each chain far deeper than a sample's copy of the stack.
for (chain, links) in [(:long, 150); (:looped, 40); [(Symbol(:short, i), 25) for i in 1:4]]
    for link in 1:links
        inner = link == 1 ? :identity : Symbol(chain, :_, link - 1)
        name = link == links ? chain : Symbol(chain, :_, link)
        @eval @noinline $name(x) = $inner(x) + x * $link
    end
    @eval @noinline $(Symbol(:start_, chain))(x) = (Base.invokelatest($chain, x); nothing)
end
start_short1(1), start_short2(1), start_short3(1.0), start_short4(1.0)
for x in 1:2
    SHAPES[1] === looped(x) && break
end
precompile(start_long, (Float32,))
before = thread_seconds()
start_long(1.0f0)
println(thread_seconds() - before)

const KEPT = Ref{Any}()
@noinline allocate(_) = foreach(i -> KEPT[] = Ref(i), 1:100)
repeat_for(allocate, 0.1)
