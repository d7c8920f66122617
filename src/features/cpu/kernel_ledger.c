#include "features/cpu/kernel_ledger.h"

#include "base/text.h"
#include "os/clock.h"
#include "profile/vocabulary.h"

// How far a clue reaches, in periods.
enum {
    CALL_REACH = 2,
    UNANSWERED_CALL_REACH = 8,
    NEAR_REACH = 20,         // about the time between two watches
    FAULT_ANSWER_REACH = 40, // back from an answer
    CALL_ANSWER_REACH = 500, // longer, since the call had to be found first
    MIXED_REACH = 250,
    // Counted faults follow closely when no more than this many times their cost lies between.
    CLOSE_FAULTS = 4,
};

// A stretch of the thread's CPU clock, and the most ticks to take from it.
struct claim {
    int64_t after_ns, until_ns, most;
};

static int64_t periods(const struct kernel_ledgers *ledgers, int64_t count)
{
    return count * ledgers->books->period_ns;
}

static void keep(struct kept_clue *kept, struct clue clue)
{
    struct trace copy = *clue.trace;
    copy.frames = kept->trace.frames;
    copy.frames.len = 0;
    vec_append(&copy.frames, clue.trace->frames.items, clue.trace->frames.len);
    *kept = (struct kept_clue){ copy, clue.detail, clue.clock_ns, clue.region };
}

static struct clue recall(const struct kept_clue *kept)
{
    return (struct clue){ &kept->trace, kept->detail, kept->clock_ns, kept->region };
}

// `clue` is NULL for ticks that could not be placed.
static void book(struct kernel_ledgers *ledgers, struct missed_ticks ticks,
                 const struct kept_clue *clue)
{
    if (clue) {
        ticks.owner.labels.detail = clue->detail;
        ticks.owner.labels.estimate = ESTIMATE_APPORTIONED;
    }
    cpu_books_post(ledgers->books, ledgers->tracker,
                   (struct cpu_booking){ .owner = ticks.owner,
                                         .time_ns = ticks.time_ns,
                                         .trace = clue ? &clue->trace : NULL,
                                         .leaf = FRAME_KERNEL,
                                         .samples = ticks.count,
                                         .cpu_ns = periods(ledgers, ticks.count),
                                         .is_estimate = true });
}

// `count` of the ticks, which end `skipped` before their last.
static struct missed_ticks part_of(const struct kernel_ledgers *ledgers, struct missed_ticks ticks,
                                   int64_t skipped, int64_t count)
{
    ticks.time_ns -= periods(ledgers, skipped);
    ticks.clock_ns -= periods(ledgers, skipped);
    ticks.count = count;
    return ticks;
}

static int64_t count_after(const struct kernel_ledgers *ledgers, const struct missed_ticks *ticks,
                           int64_t clock_ns)
{
    int64_t period_ns = periods(ledgers, 1);
    return MIN(MAX(ticks->clock_ns - clock_ns + period_ns - 1, 0) / period_ns, ticks->count);
}

// Books the ticks of a claim under a clue, the newest first. Returns how many there were.
static int64_t give(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                    const struct kept_clue *clue, struct claim claim)
{
    int64_t given = 0;
    for (size_t i = ledger->unplaced.len; clue->detail && i > 0 && given < claim.most; i--) {
        struct missed_ticks ticks = ledger->unplaced.items[i - 1];
        if (ticks.clock_ns <= claim.after_ns)
            break;
        int64_t later = count_after(ledgers, &ticks, claim.until_ns);
        int64_t count =
            MIN(count_after(ledgers, &ticks, claim.after_ns) - later, claim.most - given);
        if (count <= 0 || ticks.owner.region != clue->region)
            continue;
        book(ledgers, part_of(ledgers, ticks, later, count), clue);
        given += count;
        int64_t earlier = ticks.count - later - count;
        vec_splice(&ledger->unplaced, i - 1, 1, (size_t)(earlier > 0) + (later > 0));
        if (earlier)
            ledger->unplaced.items[i - 1] = part_of(ledgers, ticks, later + count, earlier);
        if (later)
            ledger->unplaced.items[i - !earlier] = part_of(ledgers, ticks, 0, later);
    }
    return given;
}

static int64_t give_around(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                           const struct kept_clue *clue, int64_t before_ns, int64_t after_ns)
{
    return give(ledgers, ledger, clue,
                (struct claim){ clue->clock_ns - before_ns, clue->clock_ns + after_ns, INT64_MAX });
}

static void explain(struct kernel_ledger *ledger, int64_t ticks)
{
    ledger->doubtful_ticks = MAX(ledger->doubtful_ticks - ticks, 0);
}

static void measure_faults(struct kernel_ledgers *ledgers)
{
    const struct engine *engine = ledgers->tracker->engine;
    if (!ledgers->fault_clue_ns)
        ledgers->fault_clue_ns = engine->faults_per_clue * engine->page_fault_ns();
}

static int64_t close_faults_ns(const struct kernel_ledgers *ledgers)
{
    return CLOSE_FAULTS * ledgers->fault_clue_ns;
}

// Faults are counted only every so often, so some of their time comes after the clue.
static void pay_faults(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                       int64_t after_ns)
{
    int64_t period_ns = periods(ledgers, 1);
    int64_t until_ns = ledger->fault.clock_ns + close_faults_ns(ledgers) + period_ns;
    int64_t paid = give(ledgers, ledger, &ledger->fault,
                        (struct claim){ after_ns, until_ns,
                                        (ledger->fault_credit_ns + period_ns / 2) / period_ns });
    ledger->fault_credit_ns -= periods(ledgers, paid);
    explain(ledger, paid);
}

static void take_answer(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                        struct clue clue, int64_t reach_ns)
{
    int64_t halfway_ns = (clue.clock_ns - ledger->answer.clock_ns) / 2;
    give_around(ledgers, ledger, &ledger->answer, 0, MIN(halfway_ns, periods(ledgers, NEAR_REACH)));
    keep(&ledger->answer, clue);
    give_around(ledgers, ledger, &ledger->answer, reach_ns, 0);
}

// A fault that answers a watch is news only if no count of faults comes close after it.
static void confirm_fault_answer(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                                 int64_t clock_ns)
{
    struct kept_clue *held = &ledger->fault_answer;
    if (!held->detail || clock_ns - held->clock_ns < close_faults_ns(ledgers))
        return;
    take_answer(ledgers, ledger, recall(held), periods(ledgers, FAULT_ANSWER_REACH));
    held->detail = NULL;
}

void kernel_ledger_add(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                       struct missed_ticks ticks)
{
    vec_push(&ledger->unplaced, ticks);
    ledger->doubtful_ticks += ticks.count;
    ledger->ticks_since_faults += ticks.count;
    confirm_fault_answer(ledgers, ledger, ticks.clock_ns);
    pay_faults(ledgers, ledger, ledger->fault.clock_ns);
    if (ticks.clock_ns - periods(ledgers, ticks.count + CALL_REACH) < ledger->call.clock_ns)
        explain(ledger,
                give_around(ledgers, ledger, &ledger->call, 0, periods(ledgers, CALL_REACH)));
}

// The machine's figure is rough, so the thread's own counts wherever it can be of faults alone.
static void learn_fault_cost(const struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                             int64_t gap_ns)
{
    enum {
        SMOOTHING = 16
    };
    ledger->fault_cost_ns = ledger->fault_cost_ns ?: ledgers->fault_clue_ns;
    if (gap_ns < ledgers->fault_clue_ns * 3 / 2)
        ledger->fault_cost_ns +=
            (periods(ledgers, ledger->ticks_since_faults) - ledger->fault_cost_ns) / SMOOTHING;
    ledger->ticks_since_faults = 0;
}

static void note_calls_since(struct kernel_ledger *ledger, int64_t clock_ns)
{
    bool is_answer = ledger->answer.clock_ns > ledger->call.clock_ns &&
                     text_equal(ledger->answer.detail, DETAIL_SYSCALL);
    const struct kept_clue *call = is_answer ? &ledger->answer : &ledger->call;
    if (call->clock_ns > clock_ns)
        keep(&ledger->among_faults, recall(call));
}

void kernel_ledger_count_faults(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                                struct clue clue)
{
    measure_faults(ledgers);
    int64_t last_ns = ledger->fault.clock_ns, gap_ns = clue.clock_ns - last_ns;
    confirm_fault_answer(ledgers, ledger, clue.clock_ns);
    ledger->fault_answer.detail = NULL;
    learn_fault_cost(ledgers, ledger, gap_ns);
    if (!ledger->fault.detail || gap_ns > periods(ledgers, NEAR_REACH))
        ledger->fault_run_start_ns = clue.clock_ns;
    keep(&ledger->fault, clue);
    ledger->fault_credit_ns =
        MIN(ledger->fault_credit_ns, ledger->fault_cost_ns) + ledger->fault_cost_ns;
    pay_faults(ledgers, ledger, last_ns);
    if (gap_ns >= close_faults_ns(ledgers))
        return;
    note_calls_since(ledger, last_ns);
    bool is_mixed = ledger->among_faults.detail && gap_ns >= ledgers->fault_clue_ns * 3 / 2 &&
                    clue.clock_ns - ledger->among_faults.clock_ns < periods(ledgers, MIXED_REACH);
    give(ledgers, ledger, is_mixed ? &ledger->among_faults : &ledger->fault,
         (struct claim){ last_ns, clue.clock_ns, INT64_MAX });
}

void kernel_ledger_see_call(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                            struct clue clue)
{
    keep(&ledger->call, clue);
    explain(ledger, give_around(ledgers, ledger, &ledger->call, periods(ledgers, CALL_REACH), 0));
    // While watches give no answer, a clue that is merely near is the best that there is.
    if (!ledger->answer.detail ||
        clue.clock_ns - ledger->answer.clock_ns > periods(ledgers, MIXED_REACH))
        give_around(ledgers, ledger, &ledger->call, periods(ledgers, UNANSWERED_CALL_REACH), 0);
}

// A watch that was set while the thread ran its own code is answered by whatever comes next.
static bool ends_kernel_time(const struct kernel_ledgers *ledgers,
                             const struct kernel_ledger *ledger, struct clue clue)
{
    return ledger->unplaced.len &&
           clue.clock_ns - vec_last(&ledger->unplaced).clock_ns < periods(ledgers, CALL_REACH);
}

// Faults can cost several times the usual, as when a host must first back the page. A call that
// comes well after a run of them must not take that time.
static void close_fault_run(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                            int64_t clock_ns)
{
    if (clock_ns - ledger->fault.clock_ns > periods(ledgers, NEAR_REACH))
        give(ledgers, ledger, &ledger->fault,
             (struct claim){ ledger->fault_run_start_ns, ledger->fault.clock_ns, INT64_MAX });
}

bool kernel_ledger_answer(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                          struct clue clue)
{
    if (!ends_kernel_time(ledgers, ledger, clue))
        return false;
    if (text_equal(clue.detail, DETAIL_SYSCALL)) {
        confirm_fault_answer(ledgers, ledger, INT64_MAX);
        close_fault_run(ledgers, ledger, clue.clock_ns);
        take_answer(ledgers, ledger, clue, periods(ledgers, CALL_ANSWER_REACH));
        return true;
    }
    measure_faults(ledgers);
    if (ledger->fault.detail && clue.clock_ns - ledger->fault.clock_ns < close_faults_ns(ledgers))
        return false;
    if (!ledger->fault_answer.detail)
        keep(&ledger->fault_answer, clue);
    return true;
}

void kernel_ledger_settle(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                          int64_t time_ns)
{
    size_t overdue = 0;
    while (overdue < ledger->unplaced.len && ledger->unplaced.items[overdue].time_ns <= time_ns)
        overdue++;
    if (!overdue)
        return;
    int64_t until_ns = ledger->unplaced.items[overdue - 1].clock_ns;
    confirm_fault_answer(ledgers, ledger, INT64_MAX);
    int64_t reach_ns = periods(ledgers, NEAR_REACH);
    const struct kept_clue *clues[] = { &ledger->answer, &ledger->call };
    for (size_t i = 0; i < ARRAY_LEN(clues); i++)
        give(ledgers, ledger, clues[i],
             (struct claim){ clues[i]->clock_ns - reach_ns,
                             MIN(clues[i]->clock_ns + reach_ns, until_ns), INT64_MAX });
    for (overdue = 0;
         overdue < ledger->unplaced.len && ledger->unplaced.items[overdue].clock_ns <= until_ns;
         overdue++)
        book(ledgers, ledger->unplaced.items[overdue], NULL);
    vec_splice(&ledger->unplaced, 0, overdue, 0);
}

void kernel_ledger_deinit(struct kernel_ledger *ledger)
{
    vec_free(&ledger->unplaced);
    vec_free(&ledger->fault.trace.frames);
    vec_free(&ledger->call.trace.frames);
    vec_free(&ledger->among_faults.trace.frames);
    vec_free(&ledger->answer.trace.frames);
    vec_free(&ledger->fault_answer.trace.frames);
}
