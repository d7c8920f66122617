# Two transfers take the same two locks in opposite orders.
function transfer(from::ReentrantLock, to::ReentrantLock)::Nothing
    lock(from)
    sleep(0.1)
    lock(to)
    foreach(unlock, (to, from))
end

savings, current = ReentrantLock(), ReentrantLock()
@sync begin
    Threads.@spawn transfer(savings, current)
    Threads.@spawn transfer(current, savings)
end
