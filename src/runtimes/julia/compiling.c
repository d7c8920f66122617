// The label `compiling`: the MethodInstance that the outermost call of the compiler was given.
//
// Inference recurses far beyond a sample's copy of the stack. Such a sample belongs to the thread's
// known compilation if the stack still holds that instance, in the same word, after the sample. If
// that has ended meanwhile, the sample must follow one of it so closely that no other can have
// begun, since LLVM would have run in between.
#include "runtimes/julia/causes_internal.h"

#include "os/clock.h"
#include "runtimes/julia/methods.h"

#define CLOSE_NS (2 * NS_PER_MS)

enum {
    INFER,                // its index among the entries
    DEFERRED_ARGUMENT = 3 // the CodeInstance that the deferred entry is given
};

struct compilation {
    struct frame_value instance;
    const char *signature, *package;
    uint64_t base;              // the stack pointer of the outermost entry's caller, or 0
    int64_t begun_ns, lasts_ns; // it is known to go on from the one to the other
    int64_t ended_ns;           // and to be over by this time, or 0
    int64_t inferring_ns;       // its last sample, if that was of inference; or 0
};

void compilations_note_runtime(struct compilations *compilations, const struct module *runtime)
{
    compilations->runtime = runtime;
    module_find_symbol(runtime, "jl_type_infer", true, &compilations->entries[INFER]);
    module_find_symbol(runtime, "jl_compile_method_internal", true, &compilations->entries[1]);
    module_find_symbol(runtime, "ijl_compile_method_instance", false, &compilations->entries[2]);
    module_find_symbol(runtime, "jl_fptr_wait_for_compiled", true, &compilations->deferred_entry);
}

void compilations_deinit(struct compilations *compilations)
{
    uint64_t tid, compilation;
    for (size_t at = 0; u64_map_next(&compilations->in_progress, &at, &tid, &compilation);)
        free((void *)(uintptr_t)compilation);
    u64_map_deinit(&compilations->in_progress);
}

// That function goes on to run the method, so it counts only while it calls the code generator.
static bool is_deferred_entry(const struct compilations *compilations, const struct trace *trace,
                              size_t frame)
{
    if (!frame || !site_is_in(trace->frames.items[frame].site, compilations->runtime,
                              &compilations->deferred_entry, 1))
        return false;
    const struct module *called = trace->frames.items[frame - 1].site->code->owner;
    return called && strstr(module_path(called), "libjulia-codegen");
}

static unsigned instance_argument(const struct compilations *compilations,
                                  const struct trace *trace, size_t frame)
{
    return is_deferred_entry(compilations, trace, frame) ? DEFERRED_ARGUMENT : 0;
}

static bool is_entry(const struct compilations *compilations, const struct trace *trace,
                     size_t frame)
{
    return site_is_in(trace->frames.items[frame].site, compilations->runtime, compilations->entries,
                      ARRAY_LEN(compilations->entries)) ||
           is_deferred_entry(compilations, trace, frame);
}

// How many frames there are up to the outermost entry, with it. 0 without one.
static size_t compiler_depth(const struct compilations *compilations, const struct trace *trace)
{
    size_t depth = trace->frames.len;
    while (depth && !is_entry(compilations, trace, depth - 1))
        depth--;
    return depth;
}

// An entry that no longer needs its argument has passed it on to another, by the runtime's own
// code.
static bool find_instance(const struct compilations *compilations,
                          const struct julia_sample *sample, size_t depth,
                          struct frame_value *instance)
{
    const struct trace *trace = sample->trace;
    while (depth-- && trace->frames.items[depth].site->code->owner == compilations->runtime)
        if (is_entry(compilations, trace, depth) &&
            julia_sample_argument(sample, depth, instance_argument(compilations, trace, depth),
                                  instance))
            return true;
    return false;
}

static bool is_inferring(const struct compilations *compilations, const struct trace *trace,
                         size_t depth)
{
    while (depth--)
        if (site_is_in(trace->frames.items[depth].site, compilations->runtime,
                       &compilations->entries[INFER], 1))
            return true;
    return false;
}

static void end(struct compilations *compilations, uint32_t tid)
{
    free(u64_map_pointer(&compilations->in_progress, tid));
    u64_map_remove(&compilations->in_progress, tid);
}

// Makes it the thread's compilation, as of `time_ns`. NULL if it is no instance.
static struct compilation *see(struct compilations *compilations, const struct julia_sample *sample,
                               struct frame_value instance, int64_t time_ns)
{
    struct compilation *known = u64_map_pointer(&compilations->in_progress, sample->tid);
    if (!known || known->instance.value != instance.value) {
        end(compilations, sample->tid);
        AUTO_VEC buffer text = { 0 };
        if (!julia_add_signature(sample->reader, instance.value, &text))
            return NULL;
        known = xmalloc(sizeof *known);
        *known = (struct compilation){ .signature = julia_sample_label(sample, &text),
                                       .begun_ns = time_ns };
        *u64_map_slot(&compilations->in_progress, sample->tid) = (uintptr_t)known;
    }
    known->instance = instance;
    known->lasts_ns = MAX(known->lasts_ns, time_ns);
    known->ended_ns = 0;
    return known;
}

static bool goes_on(struct compilation *known, const struct julia_sample *sample)
{
    int64_t time_ns = sample->time_ns;
    if (time_ns > known->lasts_ns && !known->ended_ns) {
        int64_t now_ns = target_now_ns(sample->process->memory.target);
        bool holds = julia_word(sample->reader, known->instance.address) == known->instance.value;
        *(holds ? &known->lasts_ns : &known->ended_ns) = MAX(now_ns, time_ns);
    }
    return time_ns <= known->lasts_ns ||
           (time_ns <= known->ended_ns && time_ns - known->inferring_ns <= CLOSE_NS);
}

// A window on the thread's stack as it is now.
struct present_stack {
    struct stack_view view;
    struct julia_reader *reader;
    uint64_t word;
};

static bool move_present_stack(struct stack_view *view, uint64_t address)
{
    struct present_stack *present = (struct present_stack *)view;
    view->start = address;
    view->bytes = (struct bytes){ (const uint8_t *)&present->word, sizeof present->word };
    return julia_read(present->reader, address, &present->word, sizeof present->word);
}

// A compilation that went deep before its first sample is found through the spliced frames. That
// tells what goes on now, so it serves only the samples from now on.
static void see_present(struct compilations *compilations, const struct julia_sample *sample,
                        size_t depth)
{
    struct present_stack present = { .view.move = move_present_stack, .reader = sample->reader };
    struct sampled_frames sampled = { sample->trace, sample->process->registers, &present.view };
    struct frame_value instance;
    unsigned argument = instance_argument(compilations, sample->trace, depth - 1);
    if (frame_argument(sample->arguments, sampled, depth - 1, argument, &instance) &&
        instance.address && julia_reader_start(sample->reader) == JULIA_READABLE)
        see(compilations, sample, instance, target_now_ns(sample->process->memory.target));
}

static uint64_t base_of(const struct julia_sample *sample, size_t depth)
{
    return depth < sample->trace->frames.len ? sample->trace->frames.items[depth].sp : 0;
}

static struct compilation *of_deep_sample(struct compilations *compilations,
                                          const struct julia_sample *sample, size_t depth)
{
    struct compilation *known = u64_map_pointer(&compilations->in_progress, sample->tid);
    if (known && sample->time_ns < known->begun_ns)
        return NULL;
    // A later compilation on a deeper stack need not have written over the word.
    bool has_moved = known && known->base && depth && known->base != base_of(sample, depth);
    if (known && !has_moved && goes_on(known, sample))
        return known;
    end(compilations, sample->tid);
    if (depth)
        see_present(compilations, sample, depth);
    return NULL;
}

void compilations_label(struct compilations *compilations, const struct julia_sample *sample)
{
    struct trace *trace = sample->trace;
    size_t depth = compiler_depth(compilations, trace);
    struct compilation *known = NULL;
    struct frame_value instance;
    if (!depth && trace->end == WALK_WHOLE) {
        known = u64_map_pointer(&compilations->in_progress, sample->tid);
        if (known && sample->time_ns >= known->begun_ns)
            end(compilations, sample->tid);
        return;
    }
    // In a truncated stack, the outermost entry that shows may be a nested one.
    if (trace->end == WALK_WHOLE && find_instance(compilations, sample, depth, &instance))
        known = see(compilations, sample, instance, sample->time_ns);
    else
        known = of_deep_sample(compilations, sample, trace->end == WALK_WHOLE ? depth : 0);
    if (!known)
        return;
    known->begun_ns = MIN(known->begun_ns, sample->time_ns);
    if (trace->end == WALK_WHOLE)
        known->base = base_of(sample, depth);
    bool infers = trace->end != WALK_WHOLE || is_inferring(compilations, trace, depth);
    known->inferring_ns = infers ? sample->time_ns : 0;
    trace->labels.package = known->package = trace->labels.package ?: known->package;
    trace->labels.compiling = known->signature;
}
