// Times waits by context switches, which give each one's exact length.
//
// A long wait is sure to be seen, and goes whole to its own stack. Short ones are sampled: their
// time is pooled, and each probe that lands in one takes the pool up to that instant. A call site's
// chance of that is in proportion to its time, so its expected share is right.
#include "features/wall/internal.h"
#include "profile/vocabulary.h"

#define SHORTEST_LONG_WAIT_NS (10 * NS_PER_MS)
// A thread is watched at every probe once its short waits come to this much, and until they stop.
#define SHORT_WAITS_WORTH_PROBING_NS (2 * NS_PER_MS)
#define PROBE_AFTER_SHORT_WAIT_NS (250 * NS_PER_MS)

static bool is_long(const struct waiter *waiter, int64_t time_ns)
{
    const struct switch_account *account = &waiter->switches;
    return account->booked_ns > account->since_ns ||
           time_ns - account->since_ns >=
               MAX(SHORTEST_LONG_WAIT_NS, 2 * waiter->wall->probe_interval_ns);
}

static void begin(struct waiter *waiter, enum run_state state, int64_t time_ns)
{
    struct switch_account *account = &waiter->switches;
    account->state = state;
    account->since_ns = account->booked_ns = time_ns;
    account->seen_ns = account->seen_woken_ns = 0;
    waiter->has_stack = false;
    waiter->known_timeslices = 0;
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
    book_wait(waiter, stretch_between(wait.start_ns, woken_ns));
    book_wakeup(waiter, stretch_between(woken_ns, wait.end_ns));
}

static void end_short_wait(struct waiter *waiter, int64_t time_ns)
{
    struct switch_account *account = &waiter->switches;
    struct stretch *pool = &waiter->short_waits;
    account->short_total_ns += time_ns - account->since_ns;
    account->last_short_ns = time_ns;
    if (account->seen_ns) {
        stretch_add(pool, take_until(account, account->seen_ns));
        book_wait(waiter, stretch_take(pool));
    }
    if (account->seen_woken_ns) {
        stretch_add(pool, take_until(account, account->seen_woken_ns));
        if (waiter->has_stack)
            book_wakeup(waiter, stretch_take(pool));
        else
            stretch_add(&waiter->queued, stretch_take(pool));
    }
    stretch_add(pool, take_until(account, time_ns));
}

static void book_long_wait(struct waiter *waiter, int64_t time_ns)
{
    struct stretch stretch = take_until(&waiter->switches, time_ns);
    if (waiter->has_stack)
        book_wait(waiter, stretch);
    else if (waiter->switches.seen_woken_ns)
        stretch_add(&waiter->queued, stretch);
    else
        book_stackless(waiter, stretch, FRAME_UNSAMPLED, WAIT_OTHER);
}

static void end_off_cpu(struct waiter *waiter, int64_t time_ns)
{
    struct switch_account *account = &waiter->switches;
    if (account->state == THREAD_RUNNABLE) {
        account->explained_runnable_ns += time_ns - account->since_ns;
        stretch_add(&waiter->queued, take_until(account, time_ns));
    } else if (account->state == THREAD_BLOCKED && !is_long(waiter, time_ns)) {
        end_short_wait(waiter, time_ns);
    } else if (account->state == THREAD_BLOCKED && waiter->has_stack) {
        account->closing = take_until(account, time_ns);
    } else if (account->state == THREAD_BLOCKED) {
        book_long_wait(waiter, time_ns);
    }
}

static void on_event(struct waiter *waiter, const struct event *event)
{
    static const enum run_state after[] = { [SWITCH_IN] = THREAD_RUNNING,
                                            [SWITCH_OUT_BLOCKED] = THREAD_BLOCKED,
                                            [SWITCH_OUT_PREEMPTED] = THREAD_RUNNABLE };
    if (event->kind == EVENT_SWITCH) {
        enum run_state state = after[((const struct switch_event *)event)->direction];
        if (state == THREAD_RUNNING && !waiter->tracker->paused)
            end_off_cpu(waiter, event->time_ns);
        begin(waiter, state, event->time_ns);
    } else if (event->kind == EVENT_FORK) {
        begin(waiter, THREAD_RUNNABLE, event->time_ns);
    } else if (event->kind == EVENT_EXEC || event->kind == EVENT_SAMPLE) {
        begin(waiter, THREAD_RUNNING, event->time_ns);
    } else if (event->kind == EVENT_LATE_START) {
        begin(waiter, THREAD_RUNNING, event->time_ns);
        waiter->switches.needs_check = true;
    }
}

static bool wants_probe(const struct waiter *waiter, int64_t now_ns)
{
    const struct switch_account *account = &waiter->switches;
    return (account->state == THREAD_BLOCKED && !waiter->has_stack) || account->needs_check ||
           account->closing.amount_ns ||
           (account->short_total_ns >= SHORT_WAITS_WORTH_PROBING_NS &&
            now_ns - account->last_short_ns < PROBE_AFTER_SHORT_WAIT_NS);
}

static void on_probe(struct waiter *waiter, const struct probe *probe)
{
    struct switch_account *account = &waiter->switches;
    close_long_wait(waiter, probe->times.runnable_ns - account->explained_runnable_ns);
    account->explained_runnable_ns = probe->times.runnable_ns;
    account->needs_check = false;
    if (probe->outcome == PROBE_WAIT) {
        // Only a lost switch leaves the thread in another state, or in another wait.
        if (account->state != THREAD_BLOCKED)
            begin(waiter, THREAD_BLOCKED, probe->time_ns);
        waiter_take_stack(waiter, probe);
    }
    bool is_waiting = account->state == THREAD_BLOCKED;
    if (probe->outcome == PROBE_WOKE && !(is_waiting && is_long(waiter, probe->time_ns)))
        book_stackless(waiter, stretch_take(&waiter->short_waits), FRAME_SHORT_WAITS, probe->kind);
    else if (is_waiting && probe->outcome == PROBE_RUNNABLE)
        account->seen_woken_ns = probe->time_ns;
    else if (is_waiting && waiter->has_stack)
        account->seen_ns = probe->time_ns;
}

static void settle(struct waiter *waiter, int64_t time_ns, bool final)
{
    struct switch_account *account = &waiter->switches;
    if (final)
        close_long_wait(waiter, 0);
    if (account->state == THREAD_RUNNABLE)
        stretch_add(&waiter->queued, take_until(account, time_ns));
    else if (account->state == THREAD_BLOCKED &&
             (is_long(waiter, time_ns) || (final && waiter->has_stack)))
        book_long_wait(waiter, time_ns);
    else if (account->state == THREAD_BLOCKED && final)
        end_short_wait(waiter, time_ns);
}

static void restart(struct waiter *waiter, int64_t time_ns)
{
    begin(waiter, waiter->switches.state, time_ns);
    waiter->switches.needs_check = true;
}

const struct timekeeper switch_timekeeper = {
    .event = on_event,
    .wants_probe = wants_probe,
    .probed = on_probe,
    .settle = settle,
    .restart = restart,
};
