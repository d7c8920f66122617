# Fills CASES for tests/tools/read_julia.c, writes what each should read as, and waits.
module Shapes
export Circle
struct Circle{T} end
struct Hidden end
module Inner
struct Hidden end
end
end
using .Shapes

struct Point
    x::Int16
    label::Symbol
end
mutable struct Holder
    flag::Bool
    point::Point
    pair::Tuple{UInt8,Int}
    next::Any
end
struct Wide
    padding::NTuple{300,UInt8}
    last::Int32
end
solve!(values, count; tolerance=1.0, verbose=false) = values
spread(first, rest...) = first
const CLOSURE_LINE = @__LINE__() + 1
const twice = x -> 2x

const CASES = Any[]
const EXPECTED = String[]
function expect(how, @nospecialize(value), text)
    push!(CASES, Pair{Symbol,Any}(Symbol(how), value))
    return push!(EXPECTED, text)
end
instance(@nospecialize(types)) = Core.Compiler.specialize_method(Base._which(types))

for type in Any[
    Int, Vector{Float32}, Matrix{ComplexF64}, Array{Int,3}, Vector, Vector{<:Real}, Dict, Dict{Int}, BitVector, AbstractVector{Int},
    Dict{Symbol,Vector{String}}, Union{Nothing,Int,String}, Union{}, Tuple{}, Tuple, Tuple{Int,Vararg{Char}},
    NTuple{3,Int}, NTuple{7,Int}, @NamedTuple{a::Int, b}, Type{Int}, typeof(sin), typeof(Base.tail),
    typeof(solve!), typeof(twice), Base.OneTo{Int}, Base.RefValue{BigInt}, Core.Box, Threads.Atomic{Int},
    Circle{Int}, Shapes.Hidden, Shapes.Inner.Hidden, Point, Val{-3}, Val{:up}, Val{true}, Val{'é'}, Val{1.5},
    Val{0x07}, Val{(1, :b)}, Val{(2,)}, Val{nothing}, Val{sin}, Tuple{T,T} where {T<:Real},
    typeof(view([1], 1:1)), (isdefined(Core, :Memory) ? Memory{Int} : Int),
]
    expect("type", type, sprint(show, type; context=:module => Main))
end
expect("type", Val{Val{Val{Val{Val{Val{1}}}}}}, "Val{Val{Val{Val{Val{…}}}}}")
let long = Tuple{(Val{Symbol("x"^40, i)} for i in 1:6)...}
    expect("type", long, "Tuple{" * join(fill("Val{…}", 6), ", ") * "}")
end

const body = Base.bodyfunction(only(methods(solve!)))
expect("signature", instance(Tuple{typeof(solve!),Vector{Float32},Int}), "solve!(::Vector{Float32}, ::Int64)")
expect("signature", instance(Tuple{typeof(Core.kwcall),@NamedTuple{verbose::Bool},typeof(solve!),String,Int}),
       "solve!(::String, ::Int64; verbose::Bool)")
expect("signature", instance(Tuple{typeof(body),Float32,Bool,typeof(solve!),String,Int}),
       "solve!(::String, ::Int64; tolerance::Float32, verbose::Bool)")
expect("signature", instance(Tuple{typeof(spread),Int,Vararg{Char}}), "spread(::Int64, ::Char...)")
expect("signature", instance(Tuple{typeof(twice),Int}), "closure@julia_objects.jl:$CLOSURE_LINE(::Int64)")
@noinline compiled(x) = x + 1
Base.invokelatest(compiled, 1)
expect("signature", instance(Tuple{typeof(compiled),Int}), "compiled(::Int64)")
expect("signature", "no method", "")

for (callable, name) in Any[(solve!, "solve!"), (+, "+"), (twice, "closure"), (Dict, "Dict"), (Point, "Point")]
    expect("function", callable, name)
end

const holder = Holder(true, Point(7, :here), (3, 9), Holder(false, Point(8, :there), (4, 5), "a rather long string"))
for (path, text) in ["flag" => "1", "point.x" => "7", "point.label" => "here", "pair.2" => "9", "pair.3" => "",
                     "next.point.label" => "there", "next.next" => "a rather long st", "poin" => "", "flag.x" => ""]
    expect(path, holder, text)
end
expect("last", Wide(ntuple(_ -> 0x00, 300), 77), "77")

expect("none", Module(:Holder), "")
expect("items", Int16[1, 2, 3], "1 2 3")
expect("items", deleteat!([:a, :b, :c], 1), "b c")
expect("items", [1 3; 2 4], "1 2 3 4")
expect("items", Core.svec("one", :two), "one two")

write("expected.txt", join(EXPECTED, '\n'))
println("ready")
readline()
