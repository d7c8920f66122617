// Times waits by context switches, which give each one's exact length.
//
// A long wait is sure to be seen, and goes whole to its own stack. Short ones are sampled: their
// time is pooled, and each look that lands in one takes the pool up to that instant. A call site's
// chance of that is in proportion to its time, so its expected share is right.
#include "features/wall/internal.h"
#include "profile/vocabulary.h"

#define SHORTEST_LONG_WAIT_NS (10 * NS_PER_MS)
// A thread is watched at every look once its short waits come to this much, and until they stop.
#define RESTLESS_TOTAL_NS (2 * NS_PER_MS)
#define RESTLESS_FOR_NS (250 * NS_PER_MS)

static bool is_long(const struct waiter *waiter, int64_t time_ns)
{
    const struct switch_account *account = &waiter->switches;
    return account->booked_ns > account->since_ns ||
           time_ns - account->since_ns >=
               MAX(SHORTEST_LONG_WAIT_NS, 2 * waiter->wall->look_interval_ns);
}

static void begin(struct waiter *waiter, enum thread_doing doing, int64_t time_ns)
{
    struct switch_account *account = &waiter->switches;
    account->doing = doing;
    account->since_ns = account->booked_ns = time_ns;
    account->seen_ns = account->seen_woken_ns = 0;
    waiter->has_stack = false;
    waiter->known_turns = 0;
}

static struct stretch take_until(struct switch_account *account, int64_t time_ns)
{
    struct stretch stretch = stretch_between(account->booked_ns, MAX(time_ns, account->booked_ns));
    account->booked_ns = stretch.end_ns;
    return stretch;
}

static void close_long_wait(struct waiter *waiter, int64_t wakeup_ns)
{
    struct stretch wait = stretch_take(&waiter->switches.closing);
    int64_t woken_ns = wait.end_ns - MIN(MAX(wakeup_ns, 0), wait.amount_ns);
    ledger_book_wait(waiter, stretch_between(wait.start_ns, woken_ns));
    ledger_book_wakeup(waiter, stretch_between(woken_ns, wait.end_ns));
}

static void end_short_wait(struct waiter *waiter, int64_t time_ns)
{
    struct switch_account *account = &waiter->switches;
    struct stretch *pool = &waiter->short_waits;
    account->short_total_ns += time_ns - account->since_ns;
    account->last_short_ns = time_ns;
    if (account->seen_ns) {
        stretch_add(pool, take_until(account, account->seen_ns));
        ledger_book_wait(waiter, stretch_take(pool));
    }
    if (account->seen_woken_ns) {
        stretch_add(pool, take_until(account, account->seen_woken_ns));
        if (waiter->has_stack)
            ledger_book_wakeup(waiter, stretch_take(pool));
        else
            stretch_add(&waiter->queued, stretch_take(pool));
    }
    stretch_add(pool, take_until(account, time_ns));
}

static void book_long_wait(struct waiter *waiter, int64_t time_ns)
{
    struct stretch stretch = take_until(&waiter->switches, time_ns);
    if (waiter->has_stack)
        ledger_book_wait(waiter, stretch);
    else if (waiter->switches.seen_woken_ns)
        stretch_add(&waiter->queued, stretch);
    else
        ledger_book_stackless(waiter, stretch, FRAME_UNSAMPLED, WAIT_OTHER);
}

static void end_stay(struct waiter *waiter, int64_t time_ns)
{
    struct switch_account *account = &waiter->switches;
    if (account->doing == DOING_QUEUE) {
        account->explained_runnable_ns += time_ns - account->since_ns;
        stretch_add(&waiter->queued, take_until(account, time_ns));
    } else if (account->doing == DOING_WAIT && !is_long(waiter, time_ns)) {
        end_short_wait(waiter, time_ns);
    } else if (account->doing == DOING_WAIT && waiter->has_stack) {
        account->closing = take_until(account, time_ns);
    } else if (account->doing == DOING_WAIT) {
        book_long_wait(waiter, time_ns);
    }
}

static void on_event(struct waiter *waiter, const struct event *event)
{
    static const enum thread_doing after[] = { [SWITCH_IN] = DOING_RUN,
                                               [SWITCH_OUT_BLOCKED] = DOING_WAIT,
                                               [SWITCH_OUT_PREEMPTED] = DOING_QUEUE };
    if (event->kind == EVENT_SWITCH) {
        enum thread_doing doing = after[((const struct switch_event *)event)->direction];
        if (doing == DOING_RUN && !waiter->tracker->paused)
            end_stay(waiter, event->time_ns);
        begin(waiter, doing, event->time_ns);
    } else if (event->kind == EVENT_FORK) {
        begin(waiter, DOING_QUEUE, event->time_ns);
    } else if (event->kind == EVENT_EXEC || event->kind == EVENT_SAMPLE) {
        begin(waiter, DOING_RUN, event->time_ns);
    } else if (event->kind == EVENT_LATE_START) {
        begin(waiter, DOING_RUN, event->time_ns);
        waiter->switches.is_doubted = true;
    }
}

static bool wants_look(const struct waiter *waiter, int64_t now_ns)
{
    const struct switch_account *account = &waiter->switches;
    return (account->doing == DOING_WAIT && !waiter->has_stack) || account->is_doubted ||
           account->closing.amount_ns ||
           (account->short_total_ns >= RESTLESS_TOTAL_NS &&
            now_ns - account->last_short_ns < RESTLESS_FOR_NS);
}

static void on_look(struct waiter *waiter, const struct look *look)
{
    struct switch_account *account = &waiter->switches;
    close_long_wait(waiter, look->times.runnable_ns - account->explained_runnable_ns);
    account->explained_runnable_ns = look->times.runnable_ns;
    account->is_doubted = false;
    if (look->sighting == SAW_WAIT) {
        // Only a lost switch leaves the thread in another state, or in another wait.
        if (account->doing != DOING_WAIT)
            begin(waiter, DOING_WAIT, look->time_ns);
        waiter_take_stack(waiter, look);
    }
    bool is_waiting = account->doing == DOING_WAIT;
    if (look->sighting == SAW_GLIMPSE && !(is_waiting && is_long(waiter, look->time_ns)))
        ledger_book_stackless(waiter, stretch_take(&waiter->short_waits), FRAME_SHORT_WAITS,
                              look->kind);
    else if (is_waiting && look->sighting == SAW_RUNNABLE)
        account->seen_woken_ns = look->time_ns;
    else if (is_waiting && waiter->has_stack)
        account->seen_ns = look->time_ns;
}

static void settle(struct waiter *waiter, int64_t time_ns, bool final)
{
    struct switch_account *account = &waiter->switches;
    if (final)
        close_long_wait(waiter, 0);
    if (account->doing == DOING_QUEUE)
        stretch_add(&waiter->queued, take_until(account, time_ns));
    else if (account->doing == DOING_WAIT &&
             (is_long(waiter, time_ns) || (final && waiter->has_stack)))
        book_long_wait(waiter, time_ns);
    else if (account->doing == DOING_WAIT && final)
        end_short_wait(waiter, time_ns);
}

static void restart(struct waiter *waiter, int64_t time_ns)
{
    begin(waiter, waiter->switches.doing, time_ns);
    waiter->switches.is_doubted = true;
}

const struct timekeeper switch_timekeeper = {
    .event = on_event,
    .wants_look = wants_look,
    .looked = on_look,
    .settle = settle,
    .restart = restart,
};
