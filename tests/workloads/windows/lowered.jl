# Prints the LLVM code that Julia makes of a function, with its debug information.
using InteractiveUtils

@inline mix(x, i) = (x * 6364136223846793005) ⊻ (x >> 7) ⊻ i

function scramble!(n)
    x = 1
    for i in 1:n
        x = mix(x, i)
    end
    x
end

code_llvm(stdout, scramble!, (Int,); raw = true, dump_module = true, debuginfo = :source)
