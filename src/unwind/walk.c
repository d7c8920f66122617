#include "unwind/walk.h"

#include "arch/frames.h"
#include "unwind/callee.h"

struct walker {
    struct walk_target *target;
    struct stack_view *stack;
    struct code_range range; // most frames are in the same code as the one before
    bool returned_to_zero;
};

static struct site *look_up_site(struct walker *walker, uint64_t pc, bool is_return)
{
    struct code_range *range = &walker->range;
    uint64_t address = pc - is_return;
    if (address - range->start >= range->limit - range->start &&
        !walker->target->find_code(walker->target, address, range)) {
        *range = (struct code_range){ 0 };
        return NULL;
    }
    return site_at(range->code, pc - range->bias, is_return);
}

static inline struct site *find_site(struct walker *walker, uint64_t pc, bool is_return)
{
    struct recent_return *recent =
        &walker->target
             ->recent[(pc ^ pc >> RECENT_RETURN_BITS) % ARRAY_LEN(walker->target->recent)];
    if (recent->address == pc && is_return)
        return recent->site;
    struct site *site = look_up_site(walker, pc, is_return);
    if (site && is_return && !site->code->is_jit)
        *recent = (struct recent_return){ pc, site };
    return site;
}

// The caller's site, or NULL if the step that led to it is implausible.
static inline struct site *find_caller(struct walker *walker, const struct site *callee,
                                       uint64_t callee_sp, uint64_t sp, uint64_t pc)
{
    // Only a signal can come from another stack. vfork holds its return address in a register.
    if (sp < callee_sp && !callee->is_signal_frame)
        return NULL;
    walker->returned_to_zero |= pc == 0;
    struct site *site = find_site(walker, pc, !callee->is_signal_frame);
    return site && site->is_plausible && (sp != callee_sp || !callee->is_return) ? site : NULL;
}

static inline __attribute__((always_inline)) void restore_preserved(const struct rule *rule,
                                                                    struct stack_view *stack,
                                                                    uint64_t sp, uint64_t cfa,
                                                                    struct registers *registers)
{
    register_set known = registers->known;
    // Nearly always the view holds the whole frame, and then no read needs a check of its own.
    bool holds_frame = sp >= stack->start && cfa - stack->start <= stack->bytes.size;
    const uint8_t *at_cfa = holds_frame ? stack->bytes.data + (cfa - stack->start) : NULL;
    for (unsigned changed = rule->changed; changed; changed &= changed - 1) {
        unsigned i = (unsigned)__builtin_ctz(changed), number = preserved_registers[i];
        int64_t offset = rule->slots[i] * 8;
        // An epilogue has already popped what lies below the stack pointer.
        if (cfa + (uint64_t)offset < sp)
            continue;
        known |= REGISTER_BIT(number);
        if (offset < 0 && at_cfa)
            memcpy(&registers->value[number], at_cfa + offset, 8);
        else if (rule->slots[i] == SLOT_UNDEFINED ||
                 !stack_view_read(stack, cfa + (uint64_t)offset, &registers->value[number]))
            known &= ~REGISTER_BIT(number);
    }
    registers->known = known;
}

// Like step_by_row, it changes the registers only when it succeeds.
static inline __attribute__((always_inline)) struct site *step_compact(struct walker *walker,
                                                                       const struct site *site,
                                                                       const struct rule *rule,
                                                                       struct registers *registers)
{
    uint64_t sp = registers->value[REGISTER_SP], pc;
    uint64_t cfa = registers->value[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    if (!register_is_known(registers, rule->cfa_register) || cfa <= sp ||
        !stack_view_read(walker->stack, cfa + (uint64_t)rule->return_offset, &pc))
        return NULL;
    pc = arch_return_address(pc);
    struct site *caller = find_caller(walker, site, sp, cfa, pc);
    if (!caller)
        return NULL;
    registers->known = (registers->known & PRESERVED_REGISTERS) | ESSENTIAL_REGISTERS;
    restore_preserved(rule, walker->stack, sp, cfa, registers);
    registers->value[REGISTER_SP] = cfa;
    registers->value[REGISTER_PC] = pc;
    return caller;
}

static struct site *step_by_row(struct walker *walker, const struct site *site,
                                const struct unwind_row *row, struct registers *registers)
{
    struct registers next;
    if (!row_step(row, registers, walker->stack, &next))
        return NULL;
    struct site *caller = find_caller(walker, site, registers->value[REGISTER_SP],
                                      next.value[REGISTER_SP], next.value[REGISTER_PC]);
    if (caller)
        *registers = next;
    return caller;
}

// A frame record does not tell where its frame ends. The caller's own record does.
static struct site *settle_stack_pointer(struct site *caller, struct registers *registers)
{
    int64_t height;
    if (ARCH_HAS_LINK_REGISTER && caller && register_is_known(registers, REGISTER_FP) &&
        site_record_height(caller, &height))
        registers->value[REGISTER_SP] =
            MAX(registers->value[REGISTER_SP], registers->value[REGISTER_FP] - (uint64_t)height);
    return caller;
}

// Such a rule knows of no other saved register.
static inline bool rests_on_frame_record(const struct rule *rule)
{
    return rule->kind == RULE_COMPACT
               ? rule->slots[0] == SLOT_UNDEFINED
               : rule->row->registers[preserved_registers[0]].kind == RECOVER_UNDEFINED;
}

static inline __attribute__((always_inline)) struct site *step_by_rule(struct walker *walker,
                                                                       const struct site *site,
                                                                       const struct rule *rule,
                                                                       struct registers *registers)
{
    struct site *caller = rule->kind == RULE_COMPACT ? step_compact(walker, site, rule, registers)
                          : rule->kind == RULE_ROW ? step_by_row(walker, site, rule->row, registers)
                                                   : NULL;
    return ARCH_HAS_LINK_REGISTER && caller && rests_on_frame_record(rule)
               ? settle_stack_pointer(caller, registers)
               : caller;
}

// For JIT code that was never published: only the process can show whether the frame is built.
static struct site *step_from_unseen_code(struct walker *walker, const struct site *site,
                                          struct registers *registers)
{
    uint8_t code[48];
    size_t size =
        walker->target->read(walker->target, registers->value[REGISTER_PC], code, sizeof code);
    struct unwind_row row;
    code_frame_pointer_row((struct bytes){ code, size }, &row);
    return settle_stack_pointer(step_by_row(walker, site, &row, registers), registers);
}

// A leaf need have no frame record, and then to follow the records would skip its caller. Any other
// function's link register repeats its record, or was left by a call of its own.
static struct site *step_from_bare_leaf(struct walker *walker, const struct site *site,
                                        struct registers *registers)
{
    uint64_t link = arch_return_address(registers->value[REGISTER_LINK]), recorded;
    struct stack_view stack = *walker->stack;
    if (!register_is_known(registers, REGISTER_LINK) ||
        (stack_view_read(&stack, registers->value[REGISTER_FP] + 8, &recorded) &&
         arch_return_address(recorded) == link))
        return NULL;
    struct site *caller = find_site(walker, link, true);
    if (!caller || !caller->is_plausible ||
        (!caller->from_tables && match_callee(walker->target, caller, link, site,
                                              registers->value[REGISTER_PC]) != CALLEE_CERTAIN))
        return NULL;
    registers->known &= REGISTER_BIT(REGISTER_FP) | ESSENTIAL_REGISTERS;
    registers->value[REGISTER_PC] = link;
    return settle_stack_pointer(caller, registers);
}

// The function that calls `main` or a thread's function never returns, so without tables its code
// gives no rule, as in musl. Its frame is small, and the next return address is the root's.
static struct site *step_to_nearby_root(struct walker *walker, struct registers *registers)
{
    enum {
        MOST_WORDS = 8
    };
    struct stack_view stack = *walker->stack;
    uint64_t sp = registers->value[REGISTER_SP], pc;
    for (int i = 0; i < MOST_WORDS && stack_view_read(&stack, sp, &pc); i++) {
        sp += 8;
        struct site *site = find_site(walker, arch_return_address(pc), true);
        if (!site || !site->is_plausible)
            continue;
        if (site->rule.kind != RULE_ROOT)
            break;
        registers->known = ESSENTIAL_REGISTERS;
        registers->value[REGISTER_SP] = sp;
        registers->value[REGISTER_PC] = arch_return_address(pc);
        return site;
    }
    return NULL;
}

// After the site's own rule has failed. Sets how the walk ends when it returns NULL.
static struct site *step_otherwise(struct walker *walker, struct site *site, struct trace *trace)
{
    // Runtimes mark the base of a task's stack with a return address of 0.
    bool at_base = walker->returned_to_zero && site->from_tables && site->is_return;
    struct site *caller = NULL;
    if (site->rule.kind == RULE_ROOT || at_base) {
        trace->end = WALK_WHOLE;
        return NULL;
    }
    bool is_unknown_leaf = site->rule.kind == RULE_NONE && !site->is_return;
    if (ARCH_HAS_LINK_REGISTER && is_unknown_leaf &&
        (caller = step_from_bare_leaf(walker, site, &trace->outermost)))
        return caller;
    if (is_unknown_leaf && !site->code->tables->code_count)
        caller = step_from_unseen_code(walker, site, &trace->outermost);
    else if (!walker->stack->missed && !site_lacks_frame_pointer(site, &trace->outermost))
        caller = step_by_rule(walker, site, site_fallback_rule(site), &trace->outermost);
    if (!caller && site->is_return && !site->from_tables && !site->code->is_jit)
        caller = step_to_nearby_root(walker, &trace->outermost);
    trace->end = walker->stack->missed ? WALK_BEYOND : WALK_BROKEN;
    return caller;
}

static void walk_from(struct walker *walker, struct site *site, struct trace *trace)
{
    while (site && trace->frames.len < WALK_MAX_DEPTH) {
        vec_push(&trace->frames, (struct stack_frame){ site, trace->outermost.value[REGISTER_SP] });
        walker->stack->missed = walker->returned_to_zero = false;
        struct site *caller = step_by_rule(walker, site, &site->rule, &trace->outermost);
        site = caller ? caller : step_otherwise(walker, site, trace);
    }
    if (site)
        trace->end = WALK_BROKEN;
}

// Another CPU wrote the copy, and each step would wait for its line of it in turn. Most frames lie
// where they did in the last trace.
static void prefetch_frames(const struct stack_view *stack, const struct trace *last)
{
    vec_for_each (frame, &last->frames) {
        uint64_t offset = frame->sp - sizeof(uint64_t) - stack->start;
        if (offset < stack->bytes.size)
            __builtin_prefetch(stack->bytes.data + offset);
    }
}

void walk_stack(struct walk_target *target, const struct registers *registers,
                struct stack_view *stack, struct trace *trace)
{
    struct walker walker = { .target = target, .stack = stack };
    prefetch_frames(stack, trace);
    trace->frames.len = 0;
    trace->end = WALK_BROKEN;
    trace->is_spliced = false;
    trace->spawner = (struct spawner_link){ 0 };
    trace->labels = (struct sample_labels){ 0 };
    trace->outermost = *registers;
    walk_from(&walker, find_site(&walker, registers->value[REGISTER_PC], false), trace);
}

void walk_on(struct walk_target *target, struct stack_view *stack, struct trace *trace)
{
    struct walker walker = { .target = target, .stack = stack };
    walk_from(&walker, trace->frames.items[--trace->frames.len].site, trace);
}

bool walk_next_sp(const struct trace *trace, struct stack_view *stack, uint64_t *sp)
{
    struct site *site = vec_last(&trace->frames).site;
    const struct rule *rule = site->rule.kind == RULE_NONE ? site_fallback_rule(site) : &site->rule;
    if (rule->kind == RULE_ROW)
        return row_cfa(rule->row, &trace->outermost, stack, sp);
    *sp = trace->outermost.value[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    return rule->kind == RULE_COMPACT && register_is_known(&trace->outermost, rule->cfa_register);
}

bool frame_return_address(const struct stack_frame *callee, struct stack_view *stack,
                          uint64_t *address)
{
    uint64_t slot;
    if (!site_return_slot(callee->site, callee[1].sp, &slot) ||
        !stack_view_read(stack, slot, address))
        return false;
    *address = arch_return_address(*address);
    return true;
}
