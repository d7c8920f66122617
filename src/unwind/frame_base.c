#include "unwind/frame_base.h"

#include "arch/frames.h"
#include "unwind/callee.h"
#include "unwind/reachability.h"

enum {
    MOST_CANDIDATES = 1024,
    CODE_REACH = 32 << 10
};

// For JIT code that came without tables, or was never published.
static struct frame_extent extent_from_memory(struct walk_target *target, uint64_t pc)
{
    AUTO_FREE uint8_t *window = xmalloc(2 * CODE_REACH);
    // The code may begin anywhere after an unmapped page.
    for (uint64_t start = (pc & -(uint64_t)ARCH_SMALLEST_PAGE) - CODE_REACH; start <= pc;
         start += ARCH_SMALLEST_PAGE) {
        size_t size = target->read(target, start, window, 2 * CODE_REACH);
        if (start + size > pc)
            return frame_extent_in((struct section){ { window, size }, start }, pc);
    }
    return (struct frame_extent){ 0, FRAME_UNBOUNDED };
}

// What a function's code says about the search for its frame.
struct frame_shape {
    struct frame_extent extent;
    bool is_called_by_name; // and in no other way
};

static struct frame_shape shape_of(struct walk_target *target, struct site *site, uint64_t pc)
{
    struct unwind_code *code = site->code;
    if (!site->shape) {
        struct fde fde;
        struct frame_extent extent = { 0, FRAME_UNBOUNDED };
        if (fde_find(code->tables, &code->index, site->address, &fde))
            extent = frame_extent_at(tables_code(code->tables), fde.start, fde.limit,
                                     site->address + site->is_return);
        else if (code->is_jit)
            extent = extent_from_memory(target, pc);
        uint64_t bias = pc - site->is_return - site->address;
        struct frame_shape shape = { extent,
                                     extent.slack && is_only_called_by_name(target, site, bias) };
        site->shape = arena_copy(code->arena, &shape, sizeof shape);
    }
    return *site->shape;
}

static void walk_with_base(struct walk_target *target, struct stack_view *stack, uint64_t base,
                           struct trace *trace)
{
    trace->outermost.value[REGISTER_FP] = base;
    trace->outermost.known |= REGISTER_BIT(REGISTER_FP);
    walk_on(target, stack, trace);
}

// The places from which the stack leads to a root, by what their call sites say. Besides the true
// one, there are dead frames in the function's own locals, and its callers' frames.
struct candidates {
    size_t count[CALLEE_CERTAIN + 1], total;
    uint64_t lowest, possible, certain;
};

static void try_base(struct walk_target *target, struct stack_view *stack,
                     const struct trace *trace, uint64_t base, struct trace *trial,
                     struct candidates *found)
{
    trial->frames.len = 0;
    vec_push(&trial->frames, vec_last(&trace->frames));
    trial->outermost = trace->outermost;
    walk_with_base(target, stack, base, trial);
    uint64_t return_address;
    const struct stack_frame *frames = trial->frames.items;
    if (trial->end != WALK_WHOLE || trial->frames.len < 2 ||
        !frame_return_address(frames, stack, &return_address))
        return;
    enum callee_match match =
        match_callee(target, frames[1].site, return_address, frames[0].site,
                     trace->outermost.value[REGISTER_PC] - frames[0].site->is_return);
    found->count[match]++;
    if (!found->total++)
        found->lowest = base;
    if (match == CALLEE_POSSIBLE)
        found->possible = base;
    if (match == CALLEE_CERTAIN)
        found->certain = base;
}

static uint64_t choose_base(const struct candidates *found, struct frame_shape shape)
{
    if (found->total > MOST_CANDIDATES || found->count[CALLEE_CERTAIN] > 1)
        return 0;
    if (shape.is_called_by_name)
        return found->certain;
    // A call that names the function may be a dead frame's. The true one may be through a pointer,
    // or name a function that jumped here.
    if (shape.extent.slack == FRAME_UNBOUNDED)
        return found->total == 1 && !found->count[CALLEE_IMPOSSIBLE] ? found->lowest : 0;
    if (found->total == 1)
        return found->lowest;
    return found->count[CALLEE_CERTAIN] + found->count[CALLEE_POSSIBLE] == 1
               ? found->certain | found->possible
               : 0;
}

static uint64_t search(struct walk_target *target, struct stack_view *stack,
                       const struct trace *trace, uint64_t lowest, struct frame_shape shape)
{
    struct trace trial = { 0 };
    struct candidates found = { 0 };
    for (uint64_t base = lowest;
         base - lowest <= (uint64_t)shape.extent.slack && found.total <= MOST_CANDIDATES &&
         stack_view_holds(stack, base + 8);
         base += 8)
        try_base(target, stack, trace, base, &trial, &found);
    vec_free(&trial.frames);
    return choose_base(&found, shape);
}

void frame_base_recover(struct walk_target *target, struct stack_view *stack, struct trace *trace)
{
    if (trace->end != WALK_BROKEN || !trace->frames.len ||
        !site_lacks_frame_pointer(vec_last(&trace->frames).site, &trace->outermost))
        return;
    struct stack_frame last = vec_last(&trace->frames);
    struct frame_shape shape = shape_of(target, last.site, trace->outermost.value[REGISTER_PC]);
    uint64_t base = last.sp + (uint64_t)shape.extent.least;
    if (shape.extent.slack || !last.site->from_tables)
        base = search(target, stack, trace, base, shape);
    if (base)
        walk_with_base(target, stack, base, trace);
}
