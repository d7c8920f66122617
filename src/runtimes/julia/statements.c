// Julia keeps the statement's place in two global variables. They are read a moment after the
// sample, so they count only if the reading before the sample says the same.
#include "runtimes/julia/statements.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/linux/proc.h"
#include "record/tracker.h"

#include <dwarf.h>
#include <limits.h>

// Each statement poses as JIT code, at an address that no process uses.
#define FIRST_ADDRESS (UINT64_C(1) << 52)

struct statements {
    struct feature feature;
    struct u64_map sites; // by address
};

struct reading {
    int64_t time_ns;
    uint64_t file_address;
    int32_t line;
};

struct evaluator {
    const struct module *runtime;
    uint64_t eval, interpret; // functions, at their link-time addresses
    uint64_t file_variable, line_variable;
    struct reading before, after;
    bool has_site;
    struct site *site; // of `after`; NULL for code that comes from no file
};

static void module_mapped(struct feature *feature, struct tracker *tracker, struct process *process,
                          struct module *module, uint64_t bias)
{
    (void)tracker;
    struct evaluator found = { .runtime = module };
    if (!text_starts_with(path_basename(module_path(module)), "libjulia-internal") ||
        !module_find_symbol(module, "ijl_toplevel_eval_in", false, &found.eval) ||
        !module_find_symbol(module, "jl_interpret_toplevel_thunk", true, &found.interpret) ||
        !module_find_symbol(module, "jl_filename", false, &found.file_variable) ||
        !module_find_symbol(module, "jl_lineno", false, &found.line_variable))
        return;
    found.file_variable += bias;
    found.line_variable += bias;
    *(struct evaluator *)process_state(process, feature, sizeof found) = found;
}

// The index of the innermost `eval`, or 0. A compiled statement has a frame already.
static size_t find_frameless_eval(const struct evaluator *evaluator, const struct trace *trace)
{
    bool is_compiled = false;
    for (size_t i = 0; i < trace->frames.len; i++) {
        const struct site *site = trace->frames.items[i].site;
        if (site->code->owner != evaluator->runtime)
            is_compiled |= site->code->is_jit;
        else if (site->function_start == evaluator->interpret)
            is_compiled = false;
        else if (site->function_start == evaluator->eval)
            return is_compiled ? 0 : i;
    }
    return 0;
}

static bool same_statement(struct reading a, struct reading b)
{
    return a.file_address == b.file_address && a.line == b.line;
}

static void read_again(struct evaluator *evaluator, uint32_t pid)
{
    struct reading now = { .time_ns = monotonic_ns() };
    proc_read_memory(pid, evaluator->file_variable, &now.file_address, sizeof now.file_address);
    proc_read_memory(pid, evaluator->line_variable, &now.line, sizeof now.line);
    evaluator->has_site &= same_statement(now, evaluator->after);
    evaluator->before = evaluator->after;
    evaluator->after = now;
}

static struct site *make_site(struct address_space *space, const char *file, uint32_t line,
                              uint64_t address)
{
    jit_space_add(space->jit,
                  &(struct jit_function){ .name = "top-level scope",
                                          .file = file,
                                          .language = DW_LANG_Julia,
                                          .start = address,
                                          .size = 1,
                                          .lines = &(struct jit_line){ .frame_count = 1 },
                                          .line_count = 1,
                                          .frames = &(struct jit_frame){ .line = line },
                                          .frame_count = 1 },
                  0);
    struct module *module = jit_space_find(space->jit, address, 0);
    return site_at(binaries_for_jit(space->binaries, module), address, false);
}

static struct site *site_of(struct statements *statements, struct process *process,
                            struct reading reading)
{
    char file[PATH_MAX];
    file[proc_read_memory(process->pid, reading.file_address, file, sizeof file - 1)] = '\0';
    // `eval` of an expression says "none".
    if (reading.line <= 0 || !*file || text_equal(file, "none"))
        return NULL;
    uint32_t line = (uint32_t)reading.line;
    uint64_t address =
        FIRST_ADDRESS + hash_mix(hash_bytes(file, strlen(file)), line) % FIRST_ADDRESS;
    uint64_t *known = u64_map_slot(&statements->sites, address);
    if (!*known)
        *known = (uintptr_t)make_site(&process->space, file, line, address);
    return (struct site *)(uintptr_t)*known;
}

static void unwound(struct feature *feature, struct tracker *tracker, struct thread *thread,
                    int64_t time_ns)
{
    struct process *process = thread->process;
    struct evaluator *evaluator = process->state[feature->slot];
    // All threads share the variables, and a script runs on the first.
    if (!evaluator || thread->tid != process->pid)
        return;
    struct trace *trace = &tracker->trace;
    size_t at = find_frameless_eval(evaluator, trace);
    if (!at)
        return;
    if (time_ns > evaluator->after.time_ns)
        read_again(evaluator, process->pid);
    if (time_ns < evaluator->before.time_ns || !same_statement(evaluator->before, evaluator->after))
        return;
    if (!evaluator->has_site)
        evaluator->site = site_of((struct statements *)feature, process, evaluator->after);
    evaluator->has_site = true;
    if (!evaluator->site)
        return;
    struct stack_frame statement = { evaluator->site, trace->frames.items[at].sp };
    vec_splice(&trace->frames, at, 0, 1);
    trace->frames.items[at] = statement;
}

static void destroy(struct feature *feature)
{
    u64_map_deinit(&((struct statements *)feature)->sites);
    free(feature);
}

struct feature *julia_statements_create(void)
{
    struct statements *statements = xcalloc(1, sizeof *statements);
    statements->feature =
        (struct feature){ .module_mapped = module_mapped, .unwound = unwound, .destroy = destroy };
    return &statements->feature;
}
