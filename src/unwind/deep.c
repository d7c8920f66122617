#include "unwind/deep.h"

#include "arch/code.h"
#include "os/clock.h"

enum {
    WINDOW_SIZE = 32 * 1024,
    OVERLAP_FRAMES = 4,
    // One disagreement outweighs this many agreements. The third in quick succession stops the
    // completing until the outer frames have held still for a while.
    DOUBT_STEP = 8,
    DOUBT_TOLERATED = 2 * DOUBT_STEP,
    DOUBT_MOST = 8 * DOUBT_STEP,
};
#define LONE_WITNESS_NS (100 * NS_PER_MS)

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

void walk_live_stack(struct walk_target *target, const struct registers *registers,
                     struct trace *trace)
{
    struct live_view live;
    live_view_init(&live, target);
    walk_stack(target, registers, &live.view, trace);
}

void deep_history_deinit(struct deep_history *history)
{
    vec_free(&history->before.frames);
    vec_free(&history->after.frames);
}

static void remember(struct witness *witness, const struct trace *trace, int64_t time_ns,
                     bool unproven)
{
    witness->frames.len = 0;
    vec_append(&witness->frames, trace->frames.items, trace->frames.len);
    witness->time_ns = time_ns;
    witness->unproven = unproven;
}

// The frames outside the trace's last one.
struct tail {
    const struct stack_frame *frames;
    size_t count;
};

// What a witness must share with the trace: its last frame, at the same address.
struct anchor {
    struct stack_frame last;
    // 0 when the frame was realigned, and keeps its caller's stack pointer beyond the copy.
    uint64_t next_sp;
    bool at_any_call;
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

static struct tail find_tail(const struct witness *witness, struct anchor anchor)
{
    const struct stack_frame *frames = witness->frames.items;
    for (size_t i = witness->frames.len; i-- > 1;)
        if ((anchor.next_sp ? frames[i].sp == anchor.next_sp
                            : frames[i - 1].sp == anchor.last.sp) &&
            same_place(frames[i - 1].site, anchor.last.site, anchor.at_any_call))
            return (struct tail){ frames + i, witness->frames.len - i };
    return (struct tail){ 0 };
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

enum callee_match match_callee(struct walk_target *target, const struct site *caller,
                               uint64_t return_address, const struct site *callee, uint64_t pc)
{
    enum {
        LONGEST_FUNCTION = 256 * 1024
    };
    uint64_t called = 0;
    enum call_kind kind = caller->is_return ? code_call_before(tables_code(caller->code->tables),
                                                               caller->address + 1, &called)
                                            : CALL_UNSEEN;
    called += return_address - (caller->address + 1);
    if (kind != CALL_DIRECT &&
        (kind != CALL_THROUGH_SLOT ||
         target->read(target, called, &called, sizeof called) != sizeof called))
        return CALLEE_POSSIBLE;
    if (!callee->function_start &&
        code_runs_straight_to(tables_code(callee->code->tables), callee->address - (pc - called),
                              callee->address))
        return CALLEE_CERTAIN;
    if (!callee->function_start)
        return pc - called < LONGEST_FUNCTION ? CALLEE_POSSIBLE : CALLEE_IMPOSSIBLE;
    return pc - called == callee->address - callee->function_start ? CALLEE_CERTAIN
                                                                   : CALLEE_IMPOSSIBLE;
}

// Undoes a walk_on.
static void cut_back(struct trace *trace, size_t copied, const struct registers *outermost)
{
    trace->frames.len = copied;
    trace->outermost = *outermost;
    trace->end = WALK_BEYOND;
}

static bool read_witness(struct witness *witness, struct walk_target *target,
                         struct stack_view *copy, int64_t now_ns, struct trace *trace)
{
    struct live_view live;
    live_view_init(&live, target);
    // A copy also ends at a page that the program never touched. Reading it from here maps it, so
    // that later copies get past.
    if (copy->bytes.size < WINDOW_SIZE)
        move_live_view(&live.view, copy->start + copy->bytes.size);
    if (!overlap_holds(trace, copy, &live.view))
        return false;
    struct registers outermost = trace->outermost;
    size_t copied = trace->frames.len;
    walk_on(target, &live.view, trace);
    const struct stack_frame *frames = trace->frames.items;
    enum callee_match match =
        trace->end == WALK_WHOLE && trace->frames.len > copied ? CALLEE_CERTAIN : CALLEE_IMPOSSIBLE;
    // With no return address in the copy, only the call instruction ties the two together.
    uint64_t return_address = 0;
    if (match == CALLEE_CERTAIN && copied == 1) {
        frame_return_address(frames, &live.view, &return_address);
        match = match_callee(target, frames[1].site, return_address, frames[0].site,
                             outermost.value[REGISTER_PC]);
    }
    if (match != CALLEE_IMPOSSIBLE)
        remember(witness, trace, now_ns, match != CALLEE_CERTAIN);
    cut_back(trace, copied, &outermost);
    return match != CALLEE_IMPOSSIBLE;
}

static bool tails_equal(struct tail a, struct tail b)
{
    return a.count == b.count && memcmp(a.frames, b.frames, a.count * sizeof *a.frames) == 0;
}

static bool suffices_alone(const struct witness *witness, int64_t sample_ns)
{
    return !witness->unproven && llabs(witness->time_ns - sample_ns) <= LONE_WITNESS_NS;
}

static void weigh(struct deep_history *history, struct anchor anchor, bool agreed)
{
    if (!agreed)
        history->fickle_function = anchor.last.site->function_start;
    history->doubt = agreed ? history->doubt - (history->doubt > 0)
                            : MIN(history->doubt + DOUBT_STEP, DOUBT_MOST);
}

// A long-lived function with a large frame makes a brief call, which neither witness saw. They can
// still agree on that function's callers, unless it is known to have several.
static struct tail tail_of_other_call(struct deep_history *history, struct walk_target *target,
                                      struct anchor anchor, struct trace *trace)
{
    anchor.at_any_call = true;
    struct tail before = find_tail(&history->before, anchor);
    uint64_t function = anchor.last.site->function_start;
    if (!before.count || !function || function == history->fickle_function)
        return (struct tail){ 0 };
    struct live_view live;
    live_view_init(&live, target);
    struct registers outermost = trace->outermost;
    size_t copied = trace->frames.len;
    walk_on(target, &live.view, trace);
    bool is_whole = trace->end == WALK_WHOLE;
    bool agreed = is_whole && tails_equal(before, (struct tail){ trace->frames.items + copied,
                                                                 trace->frames.len - copied });
    if (is_whole)
        weigh(history, anchor, agreed);
    cut_back(trace, copied, &outermost);
    return agreed && history->doubt <= DOUBT_TOLERATED ? before : (struct tail){ 0 };
}

static struct tail establish_tail(struct deep_history *history, struct walk_target *target,
                                  struct stack_view *copy, int64_t sample_ns, int64_t now_ns,
                                  struct trace *trace)
{
    struct anchor anchor = { .last = vec_last(&trace->frames) };
    if (!walk_next_sp(trace, copy, &anchor.next_sp))
        anchor.next_sp = 0;
    struct tail before = find_tail(&history->before, anchor);
    struct tail after = find_tail(&history->after, anchor);
    bool fresh = !after.count && read_witness(&history->after, target, copy, now_ns, trace);
    if (fresh)
        after = find_tail(&history->after, anchor);
    if (!before.count && !after.count)
        return tail_of_other_call(history, target, anchor, trace);

    bool established;
    if (before.count && after.count) {
        established = tails_equal(before, after);
        if (fresh)
            weigh(history, anchor, established);
    } else {
        established = suffices_alone(after.count ? &history->after : &history->before, sample_ns);
    }
    if (!established || history->doubt > DOUBT_TOLERATED)
        return (struct tail){ 0 };
    return after.count ? after : before;
}

void deep_complete(struct deep_history *history, struct walk_target *target,
                   struct stack_view *copy, int64_t sample_ns, int64_t now_ns, struct trace *trace)
{
    if (history->after.frames.len && history->after.time_ns <= sample_ns) {
        struct witness older = history->before;
        history->before = history->after;
        history->after = older;
        history->after.frames.len = 0;
    }
    if (trace->end == WALK_WHOLE)
        remember(&history->before, trace, sample_ns, false);
    if (trace->end != WALK_BEYOND)
        return;
    struct tail tail = establish_tail(history, target, copy, sample_ns, now_ns, trace);
    if (tail.count) {
        vec_append(&trace->frames, tail.frames, tail.count);
        trace->end = WALK_WHOLE;
        trace->is_spliced = true;
        // Its inner frames are the freshest evidence, but its outer ones are no newer for it.
        bool seen_since =
            history->after.frames.len &&
            tail.frames + tail.count == history->after.frames.items + history->after.frames.len;
        remember(&history->before, trace, seen_since ? sample_ns : history->before.time_ns, false);
    }
}
