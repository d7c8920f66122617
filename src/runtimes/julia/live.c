#include "runtimes/julia/live.h"

#include "arch/thread_state.h"
#include "base/text.h"
#include "runtimes/julia/causes.h"
#include "runtimes/julia/compiled.h"
#include "runtimes/julia/statements.h"
#include "runtimes/julia/tasks.h"
#include "runtimes/julia/thread_names.h"

struct julia_process {
    struct julia_reader *reader;
    struct julia_causes *causes;
    struct julia_compiled *compiled;
    const struct module *runtime;
    bool has_system_image;
    // Images that await the runtime. The maps of a running process come in the order of addresses.
    VEC(struct module *) images;
    struct statements statements;
    struct thread_names thread_names;
    struct task_source *tasks;
};

// Julia spends most of its start in loading this, and a short run ends soon after. So what takes
// long to read of it is read now, and not at its first sample.
static void note_system_image(struct live_process *process, struct module *image)
{
    struct julia_process *julia = process->state;
    julia->has_system_image = true;
    process->expect_samples(process, image);
    julia_causes_note_system_image(julia->causes, image);
}

static void module_mapped(struct live_process *process, struct module *module, uint64_t bias)
{
    uint64_t unused;
    bool is_library = julia_is_library(module);
    if (!is_library && !module_find_symbol(module, "jl_system_image_data", false, &unused))
        return;
    if (!process->state)
        process->state = xcalloc(1, sizeof(struct julia_process));
    struct julia_process *julia = process->state;
    if (!julia->reader) {
        julia->reader = julia_reader_create(process->memory);
        julia->causes = julia_causes_create(julia->reader);
        julia->compiled = julia_compiled_create(julia->reader, process);
    }
    julia_reader_note_module(julia->reader, module, bias);
    if (text_starts_with(path_basename(module_path(module)), JULIA_RUNTIME_LIBRARY)) {
        julia->runtime = module;
        julia_compiled_note_runtime(julia->compiled, module);
        julia->statements = statements_in(module, bias);
        julia_causes_note_runtime(julia->causes, module);
        thread_names_note_runtime(&julia->thread_names, module);
    } else if (!is_library) {
        vec_push(&julia->images, module);
        if (!julia->has_system_image && !strstr(module_path(module), "/compiled/"))
            note_system_image(process, module);
        julia_compiled_note_image(julia->compiled, module, bias);
    }
    // An image names Base's files by relative paths, and only its runtime tells whose Base that is.
    while (julia->runtime && julia->images.len)
        module_set_publisher(julia->images.items[--julia->images.len], module_path(julia->runtime));
}

static void forget(void *state)
{
    struct julia_process *julia = state;
    julia_causes_destroy(julia->causes);
    julia_compiled_destroy(julia->compiled);
    julia_tasks_destroy(julia->tasks);
    julia_reader_destroy(julia->reader);
    thread_names_deinit(&julia->thread_names);
    vec_free(&julia->images);
    free(julia);
}

static void unwound(struct live_process *process, uint32_t tid, int64_t time_ns,
                    struct trace *trace)
{
    struct julia_process *julia = process->state;
    julia_reader_set_memory(julia->reader, process->memory);
    julia_causes_label(julia->causes, process, tid, time_ns, trace);
    julia_compiled_describe(julia->compiled, process, time_ns, trace);
    thread_names_tell(&julia->thread_names, julia->reader, process, tid, time_ns, trace);
    // All threads share the evaluator's variables, and a script runs on the first.
    if (tid == process->pid)
        statements_add_frame(&julia->statements, process, time_ns, trace);
}

static struct task_source *tasks(struct live_process *process)
{
    struct julia_process *julia = process->state;
    julia_reader_set_memory(julia->reader, process->memory);
    if (!julia->tasks && julia->runtime)
        julia->tasks = julia_tasks_create(
            julia->reader, julia->runtime,
            (struct process_memory){ process->memory.target, process->pid },
            pointer_guard_symbol ? process->find_symbol(process, pointer_guard_symbol) : 0);
    return julia->tasks;
}

const struct live_runtime julia_live = {
    .tasks = tasks, .module_mapped = module_mapped, .forget = forget, .unwound = unwound
};
