# For each of `auger explain`'s codes, a planted fault and its mended twin. A comment marks the line
# of each fault. Usage: julia faults.jl SCALE planted_garbage mended_garbage ...
# It prints each one's name and seconds.
using Base.Threads, LinearAlgebra

const SCALE = parse(Int, ARGS[1])

# About a microsecond each, and with no safepoint.
@noinline function work(units)
    state = UInt(units)
    for _ in 1:700*units state = (state ⊻ (state >> 7)) * 0x5851f42d4c957f2d end # fault: imbalance, gc-stall
    return state
end
keep(value) = Base.donotdelete(value)

function add_up(values, rounds)
    total = 0.0
    for _ in 1:rounds, value in values
        total = 0.5 * total + value # fault: dynamic-dispatch
    end
    return total
end
planted_dynamic_dispatch() = keep(add_up(Any[i / 2 for i in 1:1000], 12_000SCALE))
mended_dynamic_dispatch() = keep(add_up([i / 2 for i in 1:1000], 12_000SCALE))

@noinline power_sum(::Val{N}) where {N} = sum(x -> x^N, 1.0:10.0)
@noinline power_sum(n::Int) = sum(x -> x^n, 1.0:10.0)
function planted_compilation()
    for n in 1:30SCALE
        keep(power_sum(Val(n))) # fault: compilation
        keep(work(2000))
    end
end
function mended_compilation()
    for n in 1:30SCALE
        keep(power_sum(n))
        keep(work(2000))
    end
end

function planted_garbage()
    grid = rand(64, 1000)
    for _ in 1:6000SCALE, column in 1:1000
        slice = grid[:, column] # fault: garbage
        keep(slice)
    end
end
function mended_garbage()
    grid = rand(64, 1000)
    for _ in 1:6000SCALE, column in 1:1000
        keep(@view grid[:, column])
    end
end

const CACHE = Vector{Float64}[]
function remember(most)
    for _ in 1:1000SCALE
        push!(CACHE, ones(8000)) # fault: leak
        length(CACHE) > most && popfirst!(CACHE)
        keep(work(1000))
    end
end
planted_leak() = remember(typemax(Int))
mended_leak() = remember(10)

function look_up(guard, is_guarded)
    for _ in 1:10SCALE
        is_guarded || sleep(0.02)
        lock(guard) # fault: lock-contention
        is_guarded && sleep(0.02)
        unlock(guard)
    end
end
function look_up_all(is_guarded)
    guard = ReentrantLock()
    @sync for _ in 1:4
        @spawn look_up(guard, is_guarded)
    end
end
planted_lock_contention() = look_up_all(true)
mended_lock_contention() = look_up_all(false)

function collect_beside(pieces)
    @threads :static for thread in 1:2
        if thread == 1
            for _ in 1:400SCALE
                keep(Vector{UInt8}(undef, 1 << 20))
                keep(work(1500))
            end
        else
            for _ in 1:pieces
                keep(work(700_000SCALE ÷ pieces))
                GC.safepoint()
            end
        end
    end
end
planted_gc_stall() = collect_beside(1)
mended_gc_stall() = collect_beside(2000)

function take_both(first, second)
    lock(first)
    sleep(0.03)
    lock(second) # fault: deadlock
    unlock(second)
    unlock(first)
end
function transfer(in_order)
    a, b = ReentrantLock(), ReentrantLock()
    tasks = [@spawn(take_both(a, b)), @spawn(in_order ? take_both(a, b) : take_both(b, a))]
    timedwait(() -> all(istaskdone, tasks), 2.0)
end
planted_deadlock() = transfer(false)
mended_deadlock() = transfer(true)

function produce(output)
    for item in 1:24SCALE
        sleep(0.01)
        put!(output, item)
    end
    close(output)
end
function transform(input, output)
    for item in input
        sleep(0.08) # fault: bottleneck-stage
        put!(output, item)
    end
end
consume(input) = foreach(_ -> sleep(0.01), input)
function pipeline(transformers)
    raw, cooked = Channel{Int}(2), Channel{Int}(2)
    @spawn produce(raw)
    consumer = @spawn consume(cooked)
    @sync for _ in 1:transformers
        @spawn transform(raw, cooked)
    end
    close(cooked)
    wait(consumer)
end
planted_bottleneck_stage() = pipeline(1)
mended_bottleneck_stage() = pipeline(8)

function steps(serial, parallel)
    for _ in 1:4
        keep(work(serial * SCALE)) # fault: serial-section
        @threads :static for _ in 1:2
            keep(work(parallel * SCALE))
        end
    end
end
planted_serial_section() = steps(100_000, 30_000)
mended_serial_section() = steps(0, 80_000)

function share_out(is_heavy)
    @threads :static for i in 1:100
        keep(work((is_heavy(i) ? 9000 : 1000) * SCALE))
    end
end
planted_imbalance() = share_out(>(50))
mended_imbalance() = share_out(isodd)

function multiply_in_threads(blas_threads)
    BLAS.set_num_threads(blas_threads)
    @threads :static for _ in 1:nthreads()
        a, b = rand(200, 200), zeros(200, 200)
        for _ in 1:1000SCALE
            mul!(b, a, a) # fault: oversubscription
        end
    end
end
planted_oversubscription() = multiply_in_threads(4nthreads())
mended_oversubscription() = multiply_in_threads(1)

function touch_pages(is_reused)
    size = 1 << 20
    pages() = Ptr{UInt8}(@ccall mmap(C_NULL::Ptr{Cvoid}, size::Csize_t, 3::Cint, 0x22::Cint, (-1)::Cint, 0::Int)::Int)
    block = pages()
    for _ in 1:800SCALE
        for offset in 1:4096:size
            unsafe_store!(block, 0x1, offset) # fault: page-faults
        end
        keep(work(100))
        is_reused && continue
        @ccall munmap(block::Ptr{UInt8}, size::Csize_t)::Cint
        block = pages()
    end
end
planted_page_faults() = touch_pages(false)
mended_page_faults() = touch_pages(true)

function log_rows(is_flushed)
    mktemp() do _, file
        for _ in 1:500_000SCALE
            write(file, "row\n")
            is_flushed && flush(file) # fault: system-calls
        end
    end
end
planted_system_calls() = log_rows(true)
mended_system_calls() = log_rows(false)

@noinline function dot_product(x, y)
    total = 0.0
    for i in 1:length(x) # fault: scalar-loop
        total += x[i] * y[i] # fault: scalar-loop
    end # fault: scalar-loop
    return total
end
@noinline function dot_in_vectors(x, y)
    total = 0.0
    @inbounds @simd for i in 1:length(x)
        total += x[i] * y[i]
    end
    return total
end
function multiply(dot)
    x, y = rand(2000), rand(2000)
    for _ in 1:400_000SCALE
        keep(dot(x, y))
    end
end
planted_scalar_loop() = multiply(dot_product)
mended_scalar_loop() = multiply(dot_in_vectors)

for name in ARGS[2:end]
    phase = getfield(Main, Symbol(name))
    println(name, " ", @elapsed phase())
end
