#include "runtimes/julia/causes_internal.h"

#include "base/text.h"
#include "runtimes/julia/methods.h"

enum {
    MOST_STRINGS = 200000,
    MOST_CALLEES = 1 << 16,
    DEEPEST_LOOKUP = 64 // frames below a dispatcher
};

struct julia_causes {
    struct julia_reader *reader;
    struct argument_cache arguments;
    struct compilations compilations;
    struct loading loading;

    const struct module *runtime;
    uint64_t dispatchers[2];   // the functions whose first argument is what they call
    struct u64_map callees;    // a function that is never freed → its name
    struct u64_map sure_calls; // hashes of a call site and a type of other objects called there
    uint8_t statistics[96];    // the start of the collector's, as they have been since
    int64_t unchanged_ns;
};

struct julia_causes *julia_causes_create(struct julia_reader *reader)
{
    struct julia_causes *causes = xcalloc(1, sizeof *causes);
    causes->reader = reader;
    return causes;
}

void julia_causes_destroy(struct julia_causes *causes)
{
    if (!causes)
        return;
    argument_cache_deinit(&causes->arguments);
    compilations_deinit(&causes->compilations);
    loading_deinit(&causes->loading);
    u64_map_deinit(&causes->callees);
    u64_map_deinit(&causes->sure_calls);
    free(causes);
}

void julia_causes_note_runtime(struct julia_causes *causes, const struct module *runtime)
{
    causes->runtime = runtime;
    module_find_symbol(runtime, "ijl_apply_generic", false, &causes->dispatchers[0]);
    module_find_symbol(runtime, "ijl_invoke", false, &causes->dispatchers[1]);
    compilations_note_runtime(&causes->compilations, runtime);
}

void julia_causes_note_system_image(struct julia_causes *causes, const struct module *image)
{
    loading_note_system_image(&causes->loading, image);
}

bool julia_sample_argument(const struct julia_sample *sample, size_t frame, unsigned index,
                           struct frame_value *found)
{
    struct sampled_frames sampled = { sample->trace, sample->process->registers,
                                      &sample->process->stack };
    return frame_argument(sample->arguments, sampled, frame, index, found) &&
           found->value <= INT64_MAX && julia_reader_start(sample->reader) == JULIA_READABLE;
}

const char *julia_sample_label(const struct julia_sample *sample, buffer *text)
{
    struct strtab *strings = sample->process->strings;
    str_id id = strings->texts.len < MOST_STRINGS ? strtab_add(strings, buffer_text(text))
                                                  : strtab_find(strings, buffer_text(text));
    return id ? strtab_text(strings, id) : NULL;
}

// A named function is the one instance of its type, and a constructor is a type. Anything else may
// have been freed since the sample, and another object made in its place.
static bool is_permanent(struct julia_reader *reader, uint64_t function, uint64_t type)
{
    return julia_field(reader, type, "instance") == function ||
           julia_is(reader, function, "DataType") || julia_is(reader, function, "UnionAll");
}

// Every collection changes the collector's statistics.
static bool nothing_was_freed_since(struct julia_causes *causes, const struct julia_sample *sample)
{
    uint8_t now[sizeof causes->statistics];
    if (!julia_read(causes->reader, julia_c_symbol(causes->reader, "gc_num"), now, sizeof now))
        return false;
    if (!causes->unchanged_ns || memcmp(now, causes->statistics, sizeof now) != 0)
        causes->unchanged_ns = target_now_ns(sample->process->memory.target);
    memcpy(causes->statistics, now, sizeof now);
    return causes->unchanged_ns <= sample->time_ns;
}

// One sure sighting of a type at a call vouches for the later ones.
static bool is_called_there(struct julia_causes *causes, const struct julia_sample *sample,
                            const struct site *call, uint64_t type)
{
    uint64_t key = hash_mix((uintptr_t)call, type) >> 1;
    if (causes->sure_calls.count < MOST_CALLEES && !u64_map_find(&causes->sure_calls, key) &&
        nothing_was_freed_since(causes, sample))
        u64_map_slot(&causes->sure_calls, key);
    return u64_map_find(&causes->sure_calls, key);
}

// A call with keywords goes to Core.kwcall, whose arguments are the keywords and then the function.
static uint64_t function_behind_keywords(const struct julia_sample *sample, size_t frame)
{
    struct frame_value arguments;
    uint64_t function;
    return julia_sample_argument(sample, frame, 1, &arguments) &&
                   stack_view_read(&sample->process->stack, arguments.value + 8, &function) &&
                   function <= INT64_MAX
               ? function
               : 0;
}

static const char *callee_named(struct julia_causes *causes, const struct julia_sample *sample,
                                const struct site *call, uint64_t function)
{
    const char *name = u64_map_pointer(&causes->callees, function);
    if (name)
        return name;
    AUTO_VEC buffer text = { 0 };
    uint64_t type = julia_type_of(causes->reader, function);
    if (!julia_add_function_name(causes->reader, function, &text) ||
        julia_type_of(causes->reader, function) != type)
        return NULL;
    if (is_permanent(causes->reader, function, type)) {
        name = julia_sample_label(sample, &text);
        if (causes->callees.count < MOST_CALLEES)
            *u64_map_slot(&causes->callees, function) = (uintptr_t)name;
        return name;
    }
    // All closures have one name, so it does not matter which of them is there now.
    bool is_sure =
        text_equal(buffer_text(&text), "closure") || is_called_there(causes, sample, call, type);
    return is_sure ? julia_sample_label(sample, &text) : NULL;
}

// The builder drops the label if the dispatcher has gone on to compile or to collect garbage.
static void label_dispatch(struct julia_causes *causes, const struct julia_sample *sample)
{
    const struct stack_frame *frames = sample->trace->frames.items;
    size_t count = MIN(sample->trace->frames.len, DEEPEST_LOOKUP), at = 0;
    for (; at + 1 < count; at++) {
        const struct site *site = frames[at].site;
        if (site_is_in(site, causes->runtime, causes->dispatchers, ARRAY_LEN(causes->dispatchers)))
            break;
        if (site->code->is_jit)
            return;
    }
    struct frame_value function;
    if (at + 1 >= count || !julia_sample_argument(sample, at, 0, &function))
        return;
    const struct site *call = frames[at + 1].site;
    const char *name = callee_named(causes, sample, call, function.value);
    if (name && text_equal(name, "kwcall"))
        name = callee_named(causes, sample, call, function_behind_keywords(sample, at));
    sample->trace->labels.callee = name;
}

void julia_causes_label(struct julia_causes *causes, struct live_process *process, uint32_t tid,
                        int64_t time_ns, struct trace *trace)
{
    struct julia_sample sample = {
        causes->reader, &causes->arguments, process, tid, time_ns, trace
    };
    loading_label(&causes->loading, &sample);
    compilations_label(&causes->compilations, &sample);
    if (!trace->labels.compiling)
        label_dispatch(causes, &sample);
}
