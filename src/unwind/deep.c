#include "unwind/deep.h"

#include "os/clock.h"
#include "unwind/callee.h"

enum {
    WINDOW_SIZE = 32 * 1024,
    OVERLAP_FRAMES = 4,
    // One dispute outweighs this many agreements. A few are to be expected as a program moves on.
    // A thread that is new to splicing loses the samples around each, and may not repeat one.
    DISPUTE_WEIGHT = 8,
    TOLERATED_INSTABILITY = 2 * DISPUTE_WEIGHT,
    TRIAL_SPLICES = 100,
    MOST_INSTABILITY = 8 * DISPUTE_WEIGHT,
    // Each reading costs as much as the walk itself, so only a thread's first splices are
    // confirmed.
    CONFIRMED_SPLICES = 24,
    CONFIRMING_READINGS = 2,
};
#define LONE_STACK_NS (100 * NS_PER_MS)

// A window on the thread's stack as it is now.
struct live_view {
    struct stack_view view;
    struct walk_target *target;
    uint8_t window[WINDOW_SIZE];
};

static bool move_live_view(struct stack_view *view, uint64_t address)
{
    struct live_view *live = (struct live_view *)view;
    // A frame's saved registers may lie just below its return address, and are read after it.
    view->start = address - MIN(address % ARCH_SMALLEST_PAGE, 256);
    view->bytes.size =
        live->target->read(live->target, view->start, live->window, sizeof live->window);
    return view->bytes.size > 0;
}

static void live_view_init(struct live_view *live, struct walk_target *target)
{
    live->view = (struct stack_view){ .bytes.data = live->window, .move = move_live_view };
    live->target = target;
}

void deep_history_deinit(struct deep_history *history)
{
    vec_free(&history->earlier.frames);
    vec_free(&history->later.frames);
}

static void remember(struct known_stack *known, const struct trace *trace, int64_t time_ns,
                     bool is_doubtful)
{
    known->frames.len = 0;
    vec_append(&known->frames, trace->frames.items, trace->frames.len);
    known->time_ns = time_ns;
    known->is_doubtful = is_doubtful;
}

// The frames outside the anchor. They belong to a known stack or to a trace.
struct tail {
    const struct stack_frame *frames;
    size_t count;
};

struct anchor {
    struct stack_frame last;
    // 0 when the frame was realigned, and keeps its caller's stack pointer beyond the copy.
    uint64_t next_sp;
    bool at_any_call;
};

// One sample, while its tail is sought.
struct splice {
    struct deep_history *history;
    struct walk_target *target;
    struct stack_view *copy;
    int64_t sample_ns, now_ns;
    struct trace *trace;
    struct anchor anchor;
    // The trace as the walk of the copy left it.
    size_t copied;
    struct registers outermost;
};

// An innermost frame is anywhere in its function; any other is at one call. Without tables, only
// the shape of its frame identifies a function.
static bool same_place(const struct site *a, const struct site *b, bool at_any_call)
{
    if (a == b || (a->is_return && b->is_return && !at_any_call) || a->code != b->code ||
        a->function_start != b->function_start)
        return a == b;
    return a->function_start || memcmp(&a->rule, &b->rule, sizeof a->rule) == 0;
}

static struct tail find_tail(const struct known_stack *known, struct anchor anchor)
{
    const struct stack_frame *frames = known->frames.items;
    for (size_t i = known->frames.len; i-- > 1;)
        if ((anchor.next_sp ? frames[i].sp == anchor.next_sp
                            : frames[i - 1].sp == anchor.last.sp) &&
            same_place(frames[i - 1].site, anchor.last.site, anchor.at_any_call))
            return (struct tail){ frames + i, known->frames.len - i };
    return (struct tail){ 0 };
}

static bool tails_equal(struct tail a, struct tail b)
{
    return a.count == b.count && memcmp(a.frames, b.frames, a.count * sizeof *a.frames) == 0;
}

// Whether the process's memory still holds the trace's outermost return addresses.
static bool overlap_holds(const struct trace *trace, struct stack_view *copy,
                          struct stack_view *live)
{
    size_t count = trace->frames.len;
    for (size_t i = count > OVERLAP_FRAMES ? count - OVERLAP_FRAMES : 1; i < count; i++) {
        const struct stack_frame *callee = &trace->frames.items[i - 1];
        uint64_t then, now;
        if (frame_return_address(callee, copy, &then) &&
            (!frame_return_address(callee, live, &now) || now != then))
            return false;
    }
    return true;
}

// Mostly the thread has moved on, and a single word shows that for less than a window costs.
static bool has_surely_left(const struct splice *splice)
{
    const struct trace *trace = splice->trace;
    if (trace->frames.len < OVERLAP_FRAMES + 1)
        return false;
    const struct stack_frame *callee = &trace->frames.items[trace->frames.len - OVERLAP_FRAMES - 1];
    uint64_t slot, then, now;
    return site_return_slot(callee->site, callee[1].sp, &slot) &&
           stack_view_read(splice->copy, slot, &then) &&
           (splice->target->read(splice->target, slot, &now, sizeof now) != sizeof now ||
            arch_return_address(now) != arch_return_address(then));
}

// Extends the trace through live memory. Gives no tail unless that reaches a root.
static struct tail walk_live(struct splice *splice, struct live_view *live)
{
    struct trace *trace = splice->trace;
    walk_on(splice->target, &live->view, trace);
    size_t count = trace->end == WALK_WHOLE ? trace->frames.len - splice->copied : 0;
    return (struct tail){ trace->frames.items + splice->copied, count };
}

static void undo_walk_live(struct splice *splice)
{
    splice->trace->frames.len = splice->copied;
    splice->trace->outermost = splice->outermost;
    splice->trace->end = WALK_BEYOND;
}

// With no return address in the copy, only the call instruction ties a tail to the sample.
static enum callee_match match_tail(struct splice *splice, struct live_view *live)
{
    const struct stack_frame *frames = splice->trace->frames.items;
    uint64_t return_address = 0;
    if (splice->copied > 1)
        return CALLEE_CERTAIN;
    frame_return_address(frames, &live->view, &return_address);
    return match_callee(splice->target, frames[1].site, return_address, frames[0].site,
                        splice->outermost.value[REGISTER_PC]);
}

// Reads the thread's memory into `known`. False, with `known` unchanged, if it has left the anchor.
static bool read_stack(struct splice *splice, struct known_stack *known)
{
    struct live_view live;
    live_view_init(&live, splice->target);
    // A copy also ends at a page that the program never touched. Reading it from here maps it, so
    // that later copies get past.
    uint64_t copy_end = splice->copy->start + splice->copy->bytes.size;
    if (splice->copy->bytes.size < WINDOW_SIZE && copy_end % ARCH_SMALLEST_PAGE == 0)
        move_live_view(&live.view, copy_end);
    else if (has_surely_left(splice))
        return false;
    if (!overlap_holds(splice->trace, splice->copy, &live.view))
        return false;
    enum callee_match match =
        walk_live(splice, &live).count ? match_tail(splice, &live) : CALLEE_IMPOSSIBLE;
    if (match != CALLEE_IMPOSSIBLE)
        remember(known, splice->trace, splice->now_ns, match != CALLEE_CERTAIN);
    undo_walk_live(splice);
    return match != CALLEE_IMPOSSIBLE;
}

static void note_agreement(struct deep_history *history)
{
    history->instability -= history->instability > 0;
}

// The stack pointer of the innermost frame that two tails share, counting from the root.
static uint64_t find_fork(struct tail a, struct tail b)
{
    uint64_t sp = 0;
    while (a.count-- && b.count-- &&
           memcmp(&a.frames[a.count], &b.frames[b.count], sizeof *a.frames) == 0)
        sp = a.frames[a.count].sp;
    return sp;
}

static void note_dispute(struct splice *splice, uint64_t fork_sp)
{
    struct deep_history *history = splice->history;
    history->earlier.is_doubtful = history->later.is_doubtful = true;
    if (splice->sample_ns < history->disputed_ns) // the same one, met by another sample
        return;
    history->instability = MIN(history->instability + DISPUTE_WEIGHT, MOST_INSTABILITY);
    history->is_dispute_repeated = history->disputed_ns && fork_sp == history->fork_sp;
    history->fork_sp = fork_sp;
    history->disputed_ns = splice->now_ns;
    history->ambiguous_function = splice->anchor.last.site->function_start;
}

// A long-lived function with a large frame makes a brief call, which neither known stack shows.
// They can still agree on that function's callers, unless it is known to have several.
static struct tail tail_of_other_call(struct splice *splice)
{
    struct anchor anchor = splice->anchor;
    anchor.at_any_call = true;
    struct tail earlier = find_tail(&splice->history->earlier, anchor);
    uint64_t function = anchor.last.site->function_start;
    if (!earlier.count || !function || function == splice->history->ambiguous_function)
        return (struct tail){ 0 };
    struct live_view live;
    live_view_init(&live, splice->target);
    struct tail now = walk_live(splice, &live);
    bool agrees = tails_equal(earlier, now);
    if (agrees)
        note_agreement(splice->history);
    else if (now.count)
        note_dispute(splice, find_fork(earlier, now));
    undo_walk_live(splice);
    return agrees ? earlier : (struct tail){ 0 };
}

static bool suffices_alone(const struct known_stack *known, int64_t sample_ns)
{
    return !known->is_doubtful && llabs(known->time_ns - sample_ns) <= LONE_STACK_NS;
}

// The tail that the known stacks offer, if they are at one about it.
static struct tail propose_tail(struct splice *splice)
{
    struct deep_history *history = splice->history;
    struct tail earlier = find_tail(&history->earlier, splice->anchor);
    struct tail later = find_tail(&history->later, splice->anchor);
    bool is_new_reading = !later.count && read_stack(splice, &history->later);
    if (is_new_reading)
        later = find_tail(&history->later, splice->anchor);
    if (!earlier.count && !later.count)
        return tail_of_other_call(splice);
    if (!earlier.count || !later.count) {
        if (!suffices_alone(later.count ? &history->later : &history->earlier, splice->sample_ns))
            return (struct tail){ 0 };
        return later.count ? later : earlier;
    }
    bool agree = tails_equal(earlier, later);
    if (is_new_reading && agree)
        note_agreement(history);
    else if (is_new_reading)
        note_dispute(splice, find_fork(earlier, later));
    else if (!agree) // each reading is weighed once
        history->earlier.is_doubtful = history->later.is_doubtful = true;
    return agree ? later : (struct tail){ 0 };
}

// One reading serves all the samples taken since the last, so one unlucky reading would misplace
// them all. Callers that take turns quickly show in readings made one straight after another.
static bool confirm(struct splice *splice, struct tail tail)
{
    struct known_stack again = { 0 };
    struct tail now = { 0 };
    bool holds = true;
    for (int i = 0; holds && i < CONFIRMING_READINGS && read_stack(splice, &again); i++) {
        now = find_tail(&again, splice->anchor);
        holds = !now.count || tails_equal(tail, now);
    }
    if (holds) {
        vec_free(&again.frames);
    } else {
        uint64_t fork_sp = find_fork(tail, now);
        vec_free(&splice->history->later.frames);
        splice->history->later = again;
        note_dispute(splice, fork_sp);
    }
    return holds;
}

static bool is_too_unstable(const struct deep_history *history, int64_t sample_ns)
{
    bool is_on_trial = history->splices < TRIAL_SPLICES;
    if (is_on_trial && sample_ns < history->disputed_ns)
        return true;
    // Callers that take turns fork at one frame each time. A compiler's recursion forks anywhere.
    bool take_turns = is_on_trial && history->is_dispute_repeated;
    return history->instability > (take_turns ? DISPUTE_WEIGHT : TOLERATED_INSTABILITY);
}

static void splice_tail(struct splice *splice)
{
    struct deep_history *history = splice->history;
    struct trace *trace = splice->trace;
    if (!walk_next_sp(trace, splice->copy, &splice->anchor.next_sp))
        splice->anchor.next_sp = 0;
    struct tail tail = propose_tail(splice);
    if (!tail.count || is_too_unstable(history, splice->sample_ns) ||
        (history->splices < CONFIRMED_SPLICES && !confirm(splice, tail)))
        return;
    vec_append(&trace->frames, tail.frames, tail.count);
    trace->end = WALK_WHOLE;
    trace->is_spliced = true;
    history->splices++;
    // The result is the next sample's earlier stack. It counts as of this sample only if its tail
    // was seen since then; a tail from the earlier stack is as old as it was.
    const struct known_stack *later = &history->later;
    bool is_from_later =
        later->frames.len && tail.frames + tail.count == later->frames.items + later->frames.len;
    remember(&history->earlier, trace, is_from_later ? splice->sample_ns : history->earlier.time_ns,
             false);
}

void deep_complete(struct deep_history *history, struct walk_target *target,
                   struct stack_view *copy, int64_t sample_ns, int64_t now_ns, struct trace *trace)
{
    // The samples have caught up with the reading. The two swap, to keep their memory.
    if (history->later.frames.len && history->later.time_ns <= sample_ns) {
        struct known_stack spare = history->earlier;
        history->earlier = history->later;
        history->later = spare;
        history->later.frames.len = 0;
    }
    if (trace->end == WALK_WHOLE)
        remember(&history->earlier, trace, sample_ns, false);
    if (trace->end == WALK_BEYOND)
        splice_tail(&(struct splice){ .history = history,
                                      .target = target,
                                      .copy = copy,
                                      .sample_ns = sample_ns,
                                      .now_ns = now_ns,
                                      .trace = trace,
                                      .anchor.last = vec_last(&trace->frames),
                                      .copied = trace->frames.len,
                                      .outermost = trace->outermost });
}
