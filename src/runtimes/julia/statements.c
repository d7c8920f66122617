// Julia keeps the statement's place in two global variables. They are read a moment after the
// sample, so they count only if the reading before the sample says the same.
#include "runtimes/julia/statements.h"

#include "base/text.h"

#include <dwarf.h>
#include <limits.h>

struct statements statements_in(const struct module *runtime, uint64_t bias)
{
    struct statements found = { .runtime = runtime };
    if (!module_find_symbol(runtime, "ijl_toplevel_eval_in", false, &found.eval) ||
        !module_find_symbol(runtime, "jl_interpret_toplevel_thunk", true, &found.interpret) ||
        !module_find_symbol(runtime, "jl_filename", false, &found.file_variable) ||
        !module_find_symbol(runtime, "jl_lineno", false, &found.line_variable))
        return (struct statements){ 0 };
    found.file_variable += bias;
    found.line_variable += bias;
    return found;
}

// The index of the innermost `eval`, or 0. A compiled statement has a frame already.
static size_t find_frameless_eval(const struct statements *statements, const struct trace *trace)
{
    bool is_compiled = false;
    for (size_t i = 0; i < trace->frames.len; i++) {
        const struct site *site = trace->frames.items[i].site;
        if (site->code->owner != statements->runtime)
            is_compiled |= site->code->is_jit;
        else if (site->function_start == statements->interpret)
            is_compiled = false;
        else if (site->function_start == statements->eval)
            return is_compiled ? 0 : i;
    }
    return 0;
}

static bool same_statement(struct statement_reading a, struct statement_reading b)
{
    return a.file_address == b.file_address && a.line == b.line;
}

static void read_again(struct statements *statements, struct process_memory memory)
{
    struct statement_reading now = { .time_ns = target_now_ns(memory.target) };
    memory_read(memory, statements->file_variable, &now.file_address, sizeof now.file_address);
    memory_read(memory, statements->line_variable, &now.line, sizeof now.line);
    statements->has_site &= same_statement(now, statements->after);
    statements->before = statements->after;
    statements->after = now;
}

static struct site *site_of(const struct statements *statements, struct live_process *process,
                            struct evaluator_place reading)
{
    char file[PATH_MAX];
    file[memory_read(process->memory, reading.file_address, file, sizeof file - 1)] = '\0';
    // `eval` of an expression says "none".
    if (reading.line <= 0 || !*file || text_equal(file, "none"))
        return NULL;
    struct source_frame frame = { .name = "top-level scope",
                                  .linkage_name = "",
                                  .file = file,
                                  .line = (uint32_t)reading.line,
                                  .language = DW_LANG_Julia };
    return process->site_for(process, &frame, statements->runtime);
}

static struct site *site_at_time(struct statements *statements, struct live_process *process,
                                 int64_t time_ns)
{
    if (time_ns > statements->after.time_ns)
        read_again(statements, process->memory);
    if (time_ns < statements->before.time_ns ||
        !same_statement(statements->before, statements->after))
        return NULL;
    struct evaluator_place latest = { statements->after.file_address, statements->after.line };
    if (!statements->has_site)
        statements->site = site_of(statements, process, latest);
    statements->has_site = true;
    return statements->site;
}

void statements_add_frame(struct statements *statements, struct live_process *process,
                          int64_t time_ns, struct trace *trace)
{
    size_t at = statements->runtime ? find_frameless_eval(statements, trace) : 0;
    if (!at)
        return;
    struct site *site = process->evaluating ? site_of(statements, process, *process->evaluating)
                                            : site_at_time(statements, process, time_ns);
    if (!site)
        return;
    struct stack_frame statement = { site, trace->frames.items[at].sp };
    vec_splice(&trace->frames, at, 0, 1);
    trace->frames.items[at] = statement;
}
