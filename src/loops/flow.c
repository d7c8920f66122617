#include "loops/flow.h"

#include "base/text.h"

static bool has_any(const char *name, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(name, *parts))
            return true;
    return false;
}

// A JIT puts a callee's address into a register first, so any instruction may name it. What follows
// a call that never returns is unrelated code.
static void find_failures(struct flow *flow)
{
    static const char *const of_bounds[] = {
        "bounds_error", "boundserror", "bounds_check", "out_of_range", "runtime_error_at",
        "panicIndex",   NULL
    };
    static const char *const others[] = { "throw", "assert_fail", "stack_chk_fail",
                                          "panic", "type_error",  NULL };
    const char *callee = "";
    for (uint32_t i = 0; i < flow->count; i++) {
        const char *name = flow->code->instructions.items[i].target_name;
        if (flow->targets[i] == FLOW_NONE && (has_any(name, of_bounds) || has_any(name, others)))
            callee = name;
        flow->fails[i] = flow->operations[i].kind == OPERATION_CALL && *callee;
        flow->fails_bounds[i] = flow->fails[i] && has_any(callee, of_bounds);
        callee = flow->operations[i].kind >= OPERATION_BRANCH ? "" : callee;
    }
}

// Marks the code from which every way ends in such a call.
static void spread_failures(struct flow *flow)
{
    enum {
        RETURNS = 1,
        FAILS = 2,
        FAILS_BOUNDS = 4,
        MOST_PASSES = 32 // each serves one more jump backwards
    };
    AUTO_FREE uint8_t *ends = xcalloc(flow->count, 1);
    bool has_changed = true;
    for (int pass = 0; pass < MOST_PASSES && has_changed; pass++) {
        has_changed = false;
        for (uint32_t i = flow->count; i--;) {
            uint32_t on = flow_next(flow, i, 0), away = flow_next(flow, i, 1);
            uint8_t end = (on == FLOW_NONE ? 0 : ends[on]) | (away == FLOW_NONE ? 0 : ends[away]);
            if (on == FLOW_NONE && away == FLOW_NONE)
                end = flow->fails_bounds[i] ? FAILS_BOUNDS : flow->fails[i] ? FAILS : RETURNS;
            has_changed |= end != ends[i];
            ends[i] = end;
        }
    }
    for (uint32_t i = 0; i < flow->count; i++) {
        flow->is_doomed[i] = ends[i] && !(ends[i] & RETURNS);
        flow->fails_bounds[i] = ends[i] == FAILS_BOUNDS;
    }
}

static bool is_register(struct operand operand, uint8_t number)
{
    return operand.kind == OPERAND_REGISTER && operand.base == number;
}

// The selection that is the only use of a comparison, and chooses between the two compared, or
// NULL.
static struct operation *selection_of(struct operation *comparison, const struct operation *end)
{
    uint8_t a = comparison->inputs[0].base, b = comparison->inputs[1].base;
    struct operation *selection = NULL;
    for (struct operation *next = comparison + 1; next < end; next++) {
        const struct operand *inputs = next->inputs;
        if (next->kind == OPERATION_SELECT) {
            if (selection || !((is_register(inputs[0], a) && is_register(inputs[1], b)) ||
                               (is_register(inputs[0], b) && is_register(inputs[1], a))))
                return NULL;
            selection = next;
        } else if (next->kind == OPERATION_COMPARE || next->kind >= OPERATION_BRANCH ||
                   (!selection && (is_register(next->result, a) || is_register(next->result, b)))) {
            break;
        }
    }
    return selection;
}

// AArch64 spells `a > b ? a : b` as a comparison and a selection.
static void find_extremes(struct flow *flow)
{
    for (struct operation *at = flow->operations, *end = at + flow->count; at < end; at++) {
        struct operation *selection = at->kind == OPERATION_COMPARE ? selection_of(at, end) : NULL;
        if (selection) {
            selection->kind = OPERATION_EXTREME;
            selection->float_bits = at->float_bits;
            *at = (struct operation){ 0 };
        }
    }
}

struct flow flow_create(const struct disassembly *code)
{
    uint32_t count = (uint32_t)code->instructions.len;
    struct flow flow = { code,
                         count,
                         xcalloc(count, sizeof *flow.operations),
                         xcalloc(count, sizeof *flow.targets),
                         xcalloc(count, 1),
                         xcalloc(count, 1),
                         xcalloc(count, 1) };
    for (uint32_t i = 0; i < count; i++) {
        const struct instruction *instruction = &code->instructions.items[i];
        flow.operations[i] = code->decoder->describe(instruction->bytes, instruction->address);
        enum operation_kind kind = flow.operations[i].kind;
        ptrdiff_t target = kind == OPERATION_BRANCH || kind == OPERATION_JUMP
                               ? disassembly_find(code, instruction->target)
                               : -1;
        flow.targets[i] = target < 0 ? FLOW_NONE : (uint32_t)target;
    }
    find_extremes(&flow);
    find_failures(&flow);
    spread_failures(&flow);
    return flow;
}

void flow_deinit(struct flow *flow)
{
    free(flow->operations);
    free(flow->targets);
    free(flow->fails);
    free(flow->is_doomed);
    free(flow->fails_bounds);
}

uint32_t flow_next(const struct flow *flow, uint32_t from, int way)
{
    enum operation_kind kind = flow->operations[from].kind;
    bool ends = kind == OPERATION_JUMP || kind == OPERATION_LEAVE || flow->fails[from];
    return way ? flow->targets[from] : ends || from + 1 == flow->count ? FLOW_NONE : from + 1;
}

u32_vec flow_path(const struct flow *flow, uint32_t from, uint32_t to, size_t longest)
{
    AUTO_FREE uint32_t *came_from_plus_one = xcalloc(flow->count, sizeof(uint32_t));
    AUTO_VEC u32_vec queue = { 0 };
    vec_push(&queue, from);
    for (size_t head = 0; head < queue.len && !came_from_plus_one[to]; head++) {
        for (int way = 0; way < 2; way++) {
            uint32_t next = flow_next(flow, queue.items[head], way);
            if (next != FLOW_NONE && !came_from_plus_one[next]) {
                came_from_plus_one[next] = queue.items[head] + 1;
                vec_push(&queue, next);
            }
        }
    }
    u32_vec path = { 0 };
    for (uint32_t at = to; came_from_plus_one[at] && (!path.len || at != from);)
        vec_push(&path, at = came_from_plus_one[at] - 1);
    path.len = path.len > longest ? 0 : path.len;
    for (size_t i = 0; i < path.len / 2; i++) {
        uint32_t early = path.items[i];
        path.items[i] = path.items[path.len - 1 - i];
        path.items[path.len - 1 - i] = early;
    }
    return path;
}
