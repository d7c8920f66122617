# Gives work to each kind of thread. Prints each Julia thread's id in the system, id and pool.
using LinearAlgebra: BLAS

const LINES = fill("", Threads.maxthreadid())
function note()
    id = Threads.threadid()
    LINES[id] = string(ccall(:gettid, Cint, ()), " ", id, " ", Threads.threadpool(id), "\n")
    return sum(sqrt, 1:5_000_000)
end
Threads.@threads :static for _ in 1:Threads.nthreads()
    note()
end
wait(Threads.@spawn :interactive note())
BLAS.set_num_threads(2)
rand(400, 400) * rand(400, 400)
GC.gc()
print(join(LINES))
