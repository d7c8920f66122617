# Lines 4 and 6 are interpreted, and spend their time compiling. Line 7 is compiled.
first_sort(x) = sort(x; by = abs)
second_sort(x) = sort(x; by = sqrt)
first_sort(Float32[2, 1])
sleep(0.05)
second_sort(Float16[2, 1])
for _ in 1:1 sum(sqrt, 1:100_000_000) > 0 || error() end
