# A deadlock among other parked tasks: ARGS[1] of each of two kinds. It prints "ready".
const ACCOUNTS = ReentrantLock(), ReentrantLock()
const HOLDING = Threads.Atomic{Int}(0)
const ORDERS = Channel{String}(0)

function await_both()
    Threads.atomic_add!(HOLDING, 1)
    while HOLDING[] < 2
        yield()
    end
end

@noinline function debit()
    lock(ACCOUNTS[1])
    await_both()
    lock(ACCOUNTS[2]) # debit's wait
end

@noinline function credit()
    lock(ACCOUNTS[2])
    await_both()
    lock(ACCOUNTS[1]) # credit's wait
end

@noinline clerk() = (take!(ORDERS); nothing)
@noinline dozer() = (sleep(1e6); nothing)

function main(count)
    locking = [Threads.@spawn(debit()), Threads.@spawn(credit())]
    crowd = [isodd(i) ? Threads.@spawn(clerk()) : Threads.@spawn(dozer()) for i in 1:2count]
    while !all(task -> task.queue !== nothing && istaskstarted(task), [locking; crowd])
        sleep(0.02)
    end
    println("ready")
    flush(stdout)
    wait(locking[1]) # main's wait
end

main(parse(Int, ARGS[1]))
