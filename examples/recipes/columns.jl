# Copies each column of a matrix; with the argument `views`, it does not.
function spread(grid::Matrix{Float64}, slice::F)::Float64 where {F}
    total = 0.0
    for _ in 1:5000, j in axes(grid, 2)
        column = slice(grid, :, j)
        total += column[end] - column[begin]
    end
    return total
end

spread(rand(64, 1000), "views" in ARGS ? view : getindex)
