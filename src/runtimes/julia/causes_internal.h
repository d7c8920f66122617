// What the files behind causes.h share: causes.c, which has dispatch, compiling.c and loading.c.
#pragma once

#include "runtimes/julia/causes.h"
#include "unwind/frame_values.h"

// The sample being labelled.
struct julia_sample {
    struct julia_reader *reader;
    struct argument_cache *arguments;
    struct live_process *process;
    uint32_t tid;
    int64_t time_ns;
    struct trace *trace;
};

// By the sample's own copy of its stack.
bool julia_sample_argument(const struct julia_sample *sample, size_t frame, unsigned index,
                           struct frame_value *found);
// The text as a label. NULL when it is empty, or once the recording has too many.
const char *julia_sample_label(const struct julia_sample *sample, buffer *text);

static inline bool site_is_in(const struct site *site, const struct module *module,
                              const uint64_t *functions, size_t count)
{
    for (size_t i = 0; site->code->owner == module && site->function_start && i < count; i++)
        if (site->function_start == functions[i])
            return true;
    return false;
}

// For compiling.c. `{0}` is a new one.
struct compilations {
    const struct module *runtime;
    uint64_t entries[3];        // the functions whose first argument is what they compile
    uint64_t deferred_entry;    // where 1.12 makes the machine code of a method at its first call
    struct u64_map in_progress; // by tid
};

void compilations_note_runtime(struct compilations *compilations, const struct module *runtime);
void compilations_deinit(struct compilations *compilations);
// Call it after the sample has its package, which it keeps for samples that are too deep for that.
void compilations_label(struct compilations *compilations, const struct julia_sample *sample);

// For loading.c. `{0}` is a new one.
struct loading {
    const struct module *system_image;
    struct u64_map loaders; // by their starts: the functions that take the package to load
    struct u64_map names;   // a String → its text, when that was last read
    enum {
        UNTRIED,
        IN_STRUCT,
        APART
    } style;        // how this Julia passes a package's name
    bool is_worker; // it is known to precompile a package
};

void loading_deinit(struct loading *loading);
void loading_note_system_image(struct loading *loading, const struct module *image);
void loading_label(struct loading *loading, const struct julia_sample *sample);
