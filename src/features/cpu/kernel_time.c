#include "features/cpu/kernel_time.h"

#include "arch/system_call.h"
#include "os/clock.h"
#include "profile/vocabulary.h"

// A killed recorder must lack no more than its last two seconds.
#define PATIENCE_NS (500 * NS_PER_MS)
#define WATCH_LIFE_NS (100 * NS_PER_MS)
// Watches are spaced as if ticks were at least this long, or high rates would pay mostly for them.
#define SHORTEST_TICK_NS NS_PER_MS

// Ticks in doubt between two watches, on average. A watch costs its thread up to a tenth of a
// millisecond in a virtual machine.
enum {
    TICKS_WHILE_UNSETTLED = 6,
    TICKS_WHILE_STEADY = 16,
    STEADY_ANSWERS = 6, // in a row, from one place
};

bool sample_is_at_system_call(const struct snapshot *snapshot, const struct trace *trace)
{
    const struct site *site = trace->frames.len ? trace->frames.items[0].site : NULL;
    bool has_code = site && !site->is_return;
    return is_at_system_call(&snapshot->registers,
                             has_code ? tables_code(site->code->tables)
                                      : (struct code_sections){ 0 },
                             has_code ? site->address : 0);
}

void kernel_time_see_sample(struct kernel_ledgers *ledgers, struct kernel_subject subject,
                            const struct snapshot *snapshot, const struct trace *trace)
{
    const struct registers *registers = &snapshot->registers;
    subject.account->sp = registers->value[REGISTER_SP];
    // Interrupts are off for a call's last stretch, so a tick that falls there comes on return.
    if (!sample_is_at_system_call(snapshot, trace))
        return;
    kernel_ledger_see_call(
        ledgers, &subject.account->ledger,
        (struct clue){ trace, DETAIL_SYSCALL, subject.clock_ns, subject.thread->region });
}

static void unwatch(struct kernel_ledgers *ledgers, struct kernel_subject subject)
{
    struct source *source = ledgers->tracker->engine->source;
    if (subject.account->watched_ns)
        source->unwatch(source, subject.thread->tid);
    subject.account->watched_ns = 0;
}

void kernel_time_see_clue(struct kernel_ledgers *ledgers, struct kernel_subject subject,
                          const struct kernel_clue_event *event)
{
    struct kernel_account *account = subject.account;
    int64_t time_ns = event->event.time_ns;
    bool is_call = event->clue == CLUE_RETURN_WATCHED;
    account->sp = event->snapshot.registers.value[REGISTER_SP];
    // Only a watch's first answer tells where the thread was when it was set.
    if (event->clue != CLUE_FAULT_COUNTED &&
        (!account->watched_ns || time_ns < account->watched_ns))
        return;
    const struct trace *trace =
        tracker_unwind(ledgers->tracker, subject.thread, &event->snapshot, time_ns);
    if (is_call && !sample_is_at_system_call(&event->snapshot, trace))
        return;
    struct clue clue = { trace, is_call ? DETAIL_SYSCALL : DETAIL_PAGE_FAULT, subject.clock_ns,
                         subject.thread->region };
    if (event->clue == CLUE_FAULT_COUNTED)
        return kernel_ledger_count_faults(ledgers, &account->ledger, clue);
    if (is_call)
        call_sites_note_use(subject.sites, event->snapshot.registers.value[REGISTER_PC]);
    account->is_answered = kernel_ledger_answer(ledgers, &account->ledger, clue);
    account->equal_answers = account->answer_sp == account->sp ? account->equal_answers + 1 : 0;
    account->answer_sp = account->sp;
    unwatch(ledgers, subject);
}

bool kernel_time_review(struct kernel_ledgers *ledgers, struct kernel_subject subject,
                        int64_t time_ns)
{
    struct kernel_account *account = subject.account;
    kernel_ledger_settle(ledgers, &account->ledger, time_ns - PATIENCE_NS);
    if (time_ns - account->watched_ns > WATCH_LIFE_NS)
        unwatch(ledgers, subject);
    return account->watched_ns || account->ledger.unplaced.len;
}

bool kernel_time_wants_watch(const struct kernel_ledgers *ledgers, struct kernel_subject subject,
                             int64_t silent_ns)
{
    const struct kernel_account *account = subject.account;
    int64_t mean =
        account->equal_answers < STEADY_ANSWERS ? TICKS_WHILE_UNSETTLED : TICKS_WHILE_STEADY;
    // Watches that came at even steps could fall in with the program's own rhythm.
    int64_t step =
        mean / 2 + (int64_t)(hash_u64((uint64_t)account->watched_clock_ns) % (uint64_t)(mean + 1));
    int64_t unwatched_ns = subject.clock_ns + silent_ns - account->watched_clock_ns;
    int64_t period_ns = ledgers->books->period_ns;
    int64_t doubtful_ns = (account->ledger.doubtful_ticks + silent_ns / period_ns) * period_ns;
    return doubtful_ns >= step * MAX(period_ns, SHORTEST_TICK_NS / 4) &&
           unwatched_ns >= step * MAX(period_ns, SHORTEST_TICK_NS);
}

void kernel_time_watch(struct kernel_ledgers *ledgers, struct kernel_subject subject,
                       int64_t silent_ns)
{
    struct kernel_account *account = subject.account;
    const struct tracker *tracker = ledgers->tracker;
    struct kernel_watch watch = { .tid = subject.thread->tid };
    call_sites_choose(subject.sites, tracker->engine, &subject.thread->process->space,
                      !account->is_answered, account->sp, &watch);
    if (account->watched_ns)
        account->equal_answers = 0;
    account->watched_ns = target_now_ns(tracker->target);
    account->watched_clock_ns = subject.clock_ns + silent_ns;
    account->is_answered = false;
    account->ledger.doubtful_ticks = 0;
    tracker->engine->source->watch(tracker->engine->source, &watch);
}

void kernel_time_end(struct kernel_ledgers *ledgers, struct kernel_subject subject)
{
    unwatch(ledgers, subject);
    kernel_ledger_settle(ledgers, &subject.account->ledger, INT64_MAX);
    kernel_ledger_deinit(&subject.account->ledger);
}
