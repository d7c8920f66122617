// Times waits where the engine reports no context switches.
//
// Between two probes, the scheduler's accounts give the time that a thread was blocked. That goes
// to the waits seen at either end. With none at either end, the waits were short, and their time
// is pooled for the next short one that is seen.
#include "features/wall/internal.h"
#include "profile/vocabulary.h"

// A thread that is running adds to its accounts more often than this.
#define LONGEST_SILENCE_NS (12 * NS_PER_MS)
// Probes this far apart mean that the recorder was held up.
#define SHORTEST_ABSENCE_NS (500 * NS_PER_MS)

static void on_event(struct waiter *waiter, const struct event *event)
{
    // A new thread's accounts start at 0. Any other's count from the first probe.
    if (event->kind == EVENT_FORK)
        waiter->polled.probed_ns = event->time_ns;
}

static bool wants_probe(const struct waiter *waiter, int64_t now_ns)
{
    (void)waiter, (void)now_ns;
    return true;
}

static void end_wait(struct waiter *waiter)
{
    struct polled_account *account = &waiter->polled;
    // The accounts lag a little, so the sum may be negative for a while.
    if (!account->was_seen_twice && waiter->short_waits.amount_ns > 0)
        account->owed.amount_ns += stretch_take(&waiter->short_waits).amount_ns;
    if (account->owed.amount_ns < 0)
        stretch_add(&waiter->short_waits, account->owed);
    book_wait(waiter, stretch_take(&account->owed));
    account->is_blocked = account->was_seen_twice = waiter->has_stack = false;
    waiter->known_timeslices = 0;
}

// Returns the part of `blocked` that is left for what comes after the last wait.
static struct stretch leave_wait(struct waiter *waiter, struct stretch blocked, int64_t queued_ns,
                                 bool is_blocked_again)
{
    struct stretch own = blocked;
    if (is_blocked_again && blocked.amount_ns > 0) {
        own.amount_ns /= 2;
        own.end_ns = blocked.start_ns += (blocked.end_ns - blocked.start_ns) / 2;
    }
    blocked.amount_ns -= own.amount_ns;
    stretch_add(&waiter->polled.owed, own);
    // Part of a long way back to a CPU may already be booked with the wait.
    int64_t booked_ns = MIN(MAX(-waiter->polled.owed.amount_ns, 0), queued_ns);
    waiter->polled.owed.amount_ns += booked_ns;
    book_wakeup(waiter, (struct stretch){ queued_ns - booked_ns, own.start_ns, blocked.end_ns });
    end_wait(waiter);
    return blocked;
}

// A stay in the run queue enters the accounts only when it ends. Until then it must not pass for
// blocked time.
static bool stays_queued(struct waiter *waiter, const struct probe *probe)
{
    struct polled_account *account = &waiter->polled;
    if (account->is_blocked || probe->outcome != PROBE_RUNNABLE ||
        probe->times.timeslices != account->times.timeslices ||
        probe->times.running_ns != account->times.running_ns)
        return false;
    struct stretch stay = stretch_between(account->probed_ns, probe->time_ns);
    if (stay.amount_ns >= LONGEST_SILENCE_NS) {
        stretch_add(&waiter->queued, stay);
        account->prebooked_ns += stay.amount_ns;
        account->probed_ns = probe->time_ns;
    }
    return true;
}

static void on_probe(struct waiter *waiter, const struct probe *probe)
{
    struct polled_account *account = &waiter->polled;
    if (!probe->times.timeslices || stays_queued(waiter, probe))
        return;
    struct stretch blocked = stretch_between(probe->time_ns, probe->time_ns), queued = blocked;
    if (account->probed_ns) {
        blocked = queued = stretch_between(account->probed_ns, probe->time_ns);
        queued.amount_ns =
            MAX(probe->times.runnable_ns - account->times.runnable_ns - account->prebooked_ns, 0);
        blocked.amount_ns -= probe->times.running_ns - account->times.running_ns + queued.amount_ns;
    }
    account->times = probe->times;
    account->prebooked_ns = 0;
    account->probed_ns = probe->time_ns;
    if (probe->outcome == PROBE_SAME_WAIT) {
        stretch_add(&account->owed, blocked);
        account->was_seen_twice = true;
        return;
    }
    // Any number of long waits may have come and gone.
    if (blocked.amount_ns > MAX(SHORTEST_ABSENCE_NS, 4 * waiter->wall->probe_interval_ns)) {
        book_stackless(waiter, blocked, FRAME_UNSAMPLED, WAIT_OTHER);
        blocked = stretch_between(blocked.end_ns, blocked.end_ns);
    }
    if (account->is_blocked)
        blocked = leave_wait(waiter, blocked, queued.amount_ns, probe->outcome != PROBE_RUNNABLE);
    else
        stretch_add(&waiter->queued, queued);
    account->is_blocked = probe->outcome == PROBE_WAIT;
    // A negative amount takes back what the lag of the accounts put in the pool.
    stretch_add(account->is_blocked && blocked.amount_ns > 0 ? &account->owed
                                                             : &waiter->short_waits,
                blocked);
    if (account->is_blocked)
        waiter_take_stack(waiter, probe);
    else if (probe->outcome != PROBE_RUNNABLE && waiter->short_waits.amount_ns > 0)
        book_stackless(waiter, stretch_take(&waiter->short_waits),
                       probe->outcome == PROBE_WOKE ? FRAME_SHORT_WAITS : FRAME_UNSAMPLED,
                       probe->kind);
}

static void settle(struct waiter *waiter, int64_t time_ns, bool final)
{
    struct polled_account *account = &waiter->polled;
    if (!account->is_blocked)
        return;
    if (final) {
        stretch_add(&account->owed,
                    stretch_between(account->probed_ns, MAX(time_ns, account->probed_ns)));
        end_wait(waiter);
    } else if (account->owed.amount_ns > 0) {
        book_wait(waiter, stretch_take(&account->owed));
    }
}

static void restart(struct waiter *waiter, int64_t time_ns)
{
    (void)time_ns;
    waiter->polled = (struct polled_account){ 0 };
    waiter->known_timeslices = 0;
}

const struct timekeeper polled_timekeeper = {
    .trusts_timeslices = true,
    .event = on_event,
    .wants_probe = wants_probe,
    .probed = on_probe,
    .settle = settle,
    .restart = restart,
};
