// Lists the timers of all threads, so that any one thread can end them.
#include "arch/agent_arch.h"
#include "timer/timer.h"

enum {
    MOST_TIMERS = 1 << 15
};

// Each is a timer's id plus 1. Whoever takes one out deletes the timer.
static _Atomic int places[MOST_TIMERS];
static _Atomic int used; // no later place has ever been
static _Atomic bool is_closed;

int timer_list_add(int timer)
{
    for (int place = 0; place < MOST_TIMERS; place++) {
        int none = 0;
        if (places[place] || !atomic_compare_exchange_strong(&places[place], &none, timer + 1))
            continue;
        for (int seen = used; seen <= place;)
            if (atomic_compare_exchange_weak(&used, &seen, place + 1))
                break;
        if (!is_closed)
            return place;
        timer_list_delete(place);
        return -1;
    }
    raw_syscall(SYS_timer_delete, timer);
    return -1;
}

void timer_list_delete(int place)
{
    int entry = atomic_exchange(&places[place], 0);
    if (entry)
        raw_syscall(SYS_timer_delete, entry - 1);
}

void timer_list_close(void)
{
    is_closed = true;
    for (int place = 0; place < used; place++)
        timer_list_delete(place);
}

bool timer_list_is_closed(void)
{
    return is_closed;
}

void timer_list_forget(void)
{
    for (; used; used--)
        places[used - 1] = 0;
}
