// One recording, or one run of Julia's own profilers, while it gets its names: a section of
// the package's script (script.h). In a recording, Julia's answers name what the recorder could
// not.
#pragma once

#include "runtimes/runtimes.h"
#include "symbols/locator.h"

struct section_builder {
    struct profile *profile;
    struct locator *locator;
    struct categorizer *categorizer;
    bool is_recording, is_wall_time, has_new_names;
    double unnamed_at_first;

    // The current process.
    uint32_t pid;
    str_id rank, publisher;
    struct u64_map places; // a place's key → its location
    u32_vec path;          // the previous sample's stacks, from the root
};

struct collected_sample {
    int64_t count, cpu_ns, objects, bytes;
    const char *thread, *task, *type; // each may be ""
    bool is_sleeping;
    const uint64_t *keys; // of places, the leaf first
    size_t depth;
    size_t shared; // how many outer places of the previous sample follow those
};

// It takes over the profile.
void section_init(struct section_builder *section, struct profile *profile, bool is_recording);
void section_deinit(struct section_builder *section);

// Makes a collected section's time `wall`, and not `cpu`.
bool section_count_wall_time(struct section_builder *section, struct error *error);
void section_begin_process(struct section_builder *section, uint32_t pid, const char *rank,
                           const char *publisher);
// `arguments` follows the name of the outermost function, and may be "".
bool section_add_place(struct section_builder *section, uint64_t key, struct described_code code,
                       const char *arguments, struct error *error);
bool section_add_sample(struct section_builder *section, const struct collected_sample *sample,
                        struct error *error);
void section_omit_process(struct section_builder *section, uint32_t pid);
void section_finish(struct section_builder *section);

// Removes the recorder's warnings that it could not see that process's heap.
void forget_heap_coverage(struct profile *profile, uint32_t pid);
// The `pid` label of a label set, or 0.
uint32_t label_set_pid(const struct profile *profile, uint32_t label_set);
// Whether it is in code that no file holds and no JIT published.
bool location_is_unknown(const struct profile *profile, uint32_t location);
