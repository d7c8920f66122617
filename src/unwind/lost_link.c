#include "unwind/lost_link.h"

#include "unwind/frame_base.h"

enum {
    MOST_WORDS = 2048,
    MOST_RETURNS = 6, // the others among them are dead, in the caller's locals
    MOST_FUNCTIONS = 12,
    LONGEST_FUNCTION = 32 << 10,
    INSTRUCTION_STEP = 4,
};

typedef enum call_kind transfer_reader(struct code_sections sections, uint64_t address,
                                       uint64_t *target);

// At runtime addresses.
struct function {
    struct code_range range;
    uint64_t start, limit;
};

// A function, and those that it ends in by tail calls.
struct family {
    struct function members[MOST_FUNCTIONS];
    size_t count;
};

struct search {
    struct walk_target *target;
    struct stack_view *stack;
    struct registers registers;
    uint64_t leaf;
    uint64_t slot; // of the return address that is being tried
    uint64_t link; // the first that fits it, or 0
    struct function caller;
    bool is_call_ambiguous, is_caller_ambiguous;
    struct trace trial;
};

// Where the call or jump that ends at `address` leads, or 0.
static uint64_t destination(struct walk_target *target, const struct code_range *range,
                            uint64_t address, transfer_reader *read)
{
    uint64_t to = 0;
    enum call_kind kind = read(tables_code(range->code->tables), address - range->bias, &to);
    to += range->bias;
    if (kind == CALL_THROUGH_SLOT)
        return target->read(target, to, &to, sizeof to) == sizeof to ? to : 0;
    return kind == CALL_DIRECT ? to : 0;
}

static void add_member(struct walk_target *target, struct family *family, uint64_t address)
{
    for (size_t i = 0; i < family->count; i++)
        if (address >= family->members[i].start && address < family->members[i].limit)
            return;
    struct code_range range;
    if (!address || family->count == MOST_FUNCTIONS || !target->find_code(target, address, &range))
        return;
    struct go_function go;
    struct fde fde;
    if (go_table_find(&range.code->tables->go, address - range.bias, &go))
        fde = (struct fde){ .start = go.start, .limit = go.limit };
    else if (!fde_find(range.code->tables, &range.code->index, address - range.bias, &fde))
        return;
    uint64_t start = fde.start + range.bias;
    family->members[family->count++] =
        (struct function){ range, start, start + MIN(fde.limit - fde.start, LONGEST_FUNCTION) };
}

static void list_family(struct walk_target *target, uint64_t address, struct family *family)
{
    family->count = 0;
    add_member(target, family, address);
    for (const struct function *each = family->members; each < family->members + family->count;
         each++)
        for (uint64_t at = each->start; at < each->limit; at += INSTRUCTION_STEP)
            add_member(target, family,
                       destination(target, &each->range, at + INSTRUCTION_STEP, code_jump_before));
}

static bool leads_to_leaf(const struct search *search, uint64_t callee)
{
    struct family family;
    list_family(search->target, callee, &family);
    for (size_t i = 0; i < family.count; i++)
        if (family.members[i].start == search->leaf)
            return true;
    return false;
}

static void walk_with_link(const struct search *search, uint64_t link, struct trace *trace)
{
    struct registers registers = search->registers;
    registers.value[REGISTER_LINK] = link;
    registers.known |= REGISTER_BIT(REGISTER_LINK);
    walk_stack(search->target, &registers, search->stack, trace);
    frame_base_recover(search->target, search->stack, trace);
}

static void try_link(struct search *search, const struct function *caller, uint64_t link)
{
    walk_with_link(search, link, &search->trial);
    const struct stack_frame *frames = search->trial.frames.items;
    uint64_t slot;
    if (search->trial.end == WALK_BROKEN || search->trial.frames.len < 3 ||
        !site_return_slot(frames[1].site, frames[2].sp, &slot) || slot != search->slot)
        return;
    search->is_call_ambiguous = search->link;
    search->is_caller_ambiguous |= search->link && caller->start != search->caller.start;
    search->link = link;
    search->caller = *caller;
}

static void try_callers(struct search *search, uint64_t called)
{
    struct family family;
    list_family(search->target, called, &family);
    for (const struct function *each = family.members; each < family.members + family.count; each++)
        for (uint64_t at = each->start; at < each->limit; at += INSTRUCTION_STEP) {
            uint64_t link = at + INSTRUCTION_STEP;
            uint64_t callee = destination(search->target, &each->range, link, code_call_before);
            if (callee && leads_to_leaf(search, callee))
                try_link(search, each, link);
        }
}

static void search_from(struct search *search, uint64_t sp)
{
    size_t returns = 0;
    for (size_t i = 0; i < MOST_WORDS && returns < MOST_RETURNS && !search->link; i++) {
        uint64_t word;
        struct code_range range;
        search->slot = sp + i * sizeof word;
        if (!stack_view_read(search->stack, search->slot, &word))
            return;
        word = arch_return_address(word);
        uint64_t called = word % INSTRUCTION_STEP == 0 &&
                                  search->target->find_code(search->target, word - 1, &range)
                              ? destination(search->target, &range, word, code_call_before)
                              : 0;
        returns += called != 0;
        try_callers(search, called);
    }
}

static bool lacks_link(const struct trace *trace)
{
    if (!ARCH_HAS_LINK_REGISTER || trace->frames.len != 1 || trace->end == WALK_WHOLE ||
        register_is_known(&trace->outermost, REGISTER_LINK))
        return false;
    const struct site *leaf = trace->frames.items[0].site;
    return leaf->function_start && leaf->rule.kind == RULE_ROW &&
           leaf->rule.row->registers[REGISTER_PC].kind == RECOVER_IS_REGISTER;
}

void lost_link_recover(struct walk_target *target, struct stack_view *stack, struct trace *trace)
{
    uint64_t sp;
    if (!lacks_link(trace) || !walk_next_sp(trace, stack, &sp))
        return;
    const struct site *leaf = trace->frames.items[0].site;
    uint64_t bias = trace->outermost.value[REGISTER_PC] - leaf->address;
    struct search search = { target, stack, trace->outermost, .leaf = leaf->function_start + bias };
    search_from(&search, sp);
    vec_free(&search.trial.frames);
    if (!search.link || search.is_caller_ambiguous)
        return;
    walk_with_link(&search, search.link, trace);
    // Which of its calls it is in cannot be told, so the frame gets the function's first line.
    if (search.is_call_ambiguous)
        trace->frames.items[1].site = site_at(
            search.caller.range.code, search.caller.start - search.caller.range.bias, false);
}
