#include "load/perf_unwinder.h"

#include "base/text.h"
#include "runtimes/runtimes.h"
#include "symbols/module_internal.h"
#include "unwind/walk.h"

struct placed_code {
    struct unwind_code code;
    uint64_t bias; // in the process being unwound
};

struct file_state {
    struct walk_target target;
    const struct perf_unwinder *unwinder;
    struct perf_processes *processes;
    uint32_t pid;
    uint64_t changes; // of the mappings, when the target last forgot
    struct arena arena;
    struct u64_map codes; // by file
    struct trace trace;
};

static struct module *open_binary(const struct file_state *state, const struct mapping *mapping)
{
    const struct profile *profile = state->processes->profile;
    const char *given = state->unwinder->binary;
    struct error unused;
    struct module *module = binary_for_mapping(profile, mapping, state->unwinder->search, &unused);
    if (module || !given)
        return module;
    module = module_open_path(given);
    if (module && binary_fits_mapping(module, profile, mapping, &unused))
        return module;
    module_destroy(module);
    return NULL;
}

// Code with no binary, such as a JIT's, is followed by its frame pointers.
static struct unwind_code *code_of(struct file_state *state, const struct mapping *mapping)
{
    static const struct unwind_tables no_tables;
    uint64_t *slot = u64_map_slot(&state->codes, mapping->file);
    if (*slot)
        return (struct unwind_code *)(uintptr_t)*slot;
    struct module *module = open_binary(state, mapping);
    struct unwind_code *code = arena_alloc(&state->arena, sizeof(struct placed_code));
    *code = (struct unwind_code){ .tables = module ? module_unwind_tables(module) : &no_tables,
                                  .owner = module,
                                  .entry_point = module ? module_entry_point(module) : 0,
                                  .is_jit = !module,
                                  .arena = &state->arena };
    for (size_t i = 0; code->entry_point && !code->task_entry && runtimes_task_entry(i); i++)
        module_find_symbol(module, runtimes_task_entry(i), true, &code->task_entry);
    *slot = (uintptr_t)code;
    return code;
}

static bool find_code(struct walk_target *target, uint64_t address, struct code_range *range)
{
    struct file_state *state = (struct file_state *)target;
    const struct mapping *mapping = perf_processes_mapping(state->processes, state->pid, address);
    if (!mapping)
        return false;
    struct unwind_code *code = code_of(state, mapping);
    *range = (struct code_range){ mapping->start, mapping->limit,
                                  code->owner ? binary_bias(code->owner, mapping) : 0, code };
    ((struct placed_code *)code)->bias = range->bias;
    return true;
}

static size_t read_nothing(struct walk_target *target __attribute__((unused)),
                           uint64_t address __attribute__((unused)),
                           void *out __attribute__((unused)), size_t size __attribute__((unused)))
{
    return 0;
}

// perf asks for a few registers more than unwinding needs, such as the flags.
static bool take_registers(const struct stack_copy *copy, struct registers *registers)
{
    enum {
        MOST_EXTRA = 8
    };
    static const uint8_t order[REGISTER_COUNT] = { ARCH_PERF_REGISTER_ORDER };
    if (ARCH_PERF_REGISTER_MASK & ~copy->register_mask ||
        __builtin_popcountll(copy->register_mask) > REGISTER_COUNT + MOST_EXTRA)
        return false;
    registers->known = ALL_REGISTERS;
    const uint8_t *word = copy->registers.data;
    for (size_t bit = 0, taken = 0; bit < 64; word += 8 * (copy->register_mask >> bit++ & 1))
        if (ARCH_PERF_REGISTER_MASK >> bit & 1)
            memcpy(&registers->value[order[taken++]], word, 8);
    return true;
}

static enum unwound unwind(const struct stack_unwinder *unwinder, void **kept,
                           struct perf_processes *processes, const struct stack_copy *copy,
                           u64_vec *addresses)
{
    struct registers registers;
    if (!take_registers(copy, &registers))
        return UNWOUND_FOREIGN;
    struct file_state *state = *kept = *kept ? *kept : xcalloc(1, sizeof *state);
    if (state->pid != copy->pid || state->changes != processes->changes)
        walk_target_forget(&state->target);
    state->target.find_code = find_code;
    state->target.read = read_nothing;
    state->unwinder = (const struct perf_unwinder *)unwinder;
    state->processes = processes;
    state->pid = copy->pid;
    state->changes = processes->changes;
    struct stack_view view = { .start = registers.value[REGISTER_SP], .bytes = copy->stack };
    walk_stack(&state->target, &registers, &view, &state->trace);
    vec_for_each (frame, &state->trace.frames) {
        const struct placed_code *placed = (const struct placed_code *)frame->site->code;
        if (placed) // else the leaf is in no mapping
            vec_push(addresses, frame->site->address + placed->bias);
    }
    return state->trace.end == WALK_WHOLE ? UNWOUND_WHOLE : UNWOUND_PART;
}

static void release(void *kept)
{
    struct file_state *state = kept;
    uint64_t file, pointer;
    for (size_t at = 0; u64_map_next(&state->codes, &at, &file, &pointer);) {
        struct unwind_code *code = (struct unwind_code *)(uintptr_t)pointer;
        module_destroy(code->owner);
        unwind_code_deinit(code);
    }
    u64_map_deinit(&state->codes);
    arena_deinit(&state->arena);
    vec_free(&state->trace.frames);
    free(state);
}

struct perf_unwinder perf_unwinder_for(const char *binary, struct search_path search)
{
    return (struct perf_unwinder){ { unwind, release }, binary, search };
}
