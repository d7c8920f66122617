# As loops.c. Julia checks each index, unless it can prove that it need not.
sum_checked(x, y) = (s = 0.0; for i in 1:length(x) s += x[i] * y[i] end; s)
sum_unchecked(x, y) = (s = 0.0; for value in x s += value * value end; s)
vectorized_sum(x, y) = (s = 0.0; @inbounds @simd for i in 1:length(x) s += x[i] * y[i] end; s)
recurrence_smoothing(x, y) = (s = 0.0; for value in x s = 0.9s + 0.1value end; s)
recurrence_in_array(x, y) = for i in 2:length(x) y[i] = 0.5y[i-1] + x[i] end
recurrence_prefix_sum(x, y) = (s = 0.0; for i in 1:length(x) y[i] = s += x[i] end)
recurrence_in_place(u, _) = for j in 2:size(u, 2), i in 2:size(u, 1) u[i, j] = 0.4(u[i-1, j] + u[i, j-1]) end
scattered_rows(u, _) = (s = 0.0; for i in 1:size(u, 1), j in 1:size(u, 2) s += u[i, j] end; s)
const INDICES = rand(1:1000, 40_000)
scattered_lookup(x, _) = (s = 0.0; for i in INDICES s += x[i] end; s)

for loop in (sum_checked, sum_unchecked, vectorized_sum, recurrence_smoothing, recurrence_in_array,
             recurrence_prefix_sum, recurrence_in_place, scattered_rows, scattered_lookup)
    x, y = rand(200, 200), rand(200, 200)
    for _ in 1:(loop === vectorized_sum ? 6000 : 1000)
        Base.invokelatest(loop, x, y)
    end
end
