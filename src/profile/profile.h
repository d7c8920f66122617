// The one model: every reader and the recorder fill it, and every view and writer reads it.
//
// Tables only grow, and equal entries are stored once, so ids are stable and comparing two ids
// compares the things. In `mappings`, `functions` and `locations`, entry 0 stands for "none", as
// in pprof. Stack 0 and label set 0 are the empty ones. Samples count from 0.
//
// A profile owns all that its ids and pointers refer to. It has no lock: one thread may change it,
// or any number may read it. validate.h checks the invariants.
#pragma once

#include "base/error.h"
#include "base/strtab.h"
#include "profile/attachments.h"
#include "profile/timeline.h"
#include "profile/vocabulary.h"

enum {
    PROFILE_MAX_METRICS = 64,
    PROFILE_MAX_DEPTH = 1 << 20
};

struct metric {
    str_id name, unit;
};

enum mapping_flag {
    MAPPING_HAS_FUNCTIONS = 1,
    MAPPING_HAS_FILENAMES = 2,
    MAPPING_HAS_LINES = 4,
    MAPPING_HAS_INLINES = 8,
};

// The recorder stores link-time addresses, so that equal code is equal wherever it was loaded.
struct mapping {
    uint64_t start, limit, file_offset;
    str_id file, build_id;
    uint64_t flags;
};

// Whose code a function is, which decides whether a view folds it. The numbers are in the file.
enum origin {
    ORIGIN_NATIVE = 0,    // C, C++, Fortran, Rust, or unknown
    ORIGIN_MANAGED = 1,   // the language of a runtime that Auger knows: Julia, Chapel
    ORIGIN_RUNTIME = 2,   // that runtime's own C code; what it calls is folded with it
    ORIGIN_WRAPPER = 3,   // generated glue, folded alone: jfptr_, jlplt_, task wrappers
    ORIGIN_SYNTHETIC = 4, // not code, and never folded: [kernel], [truncated]
    ORIGIN_ALLOCATOR = 5, // malloc and its kin in a heap dump; hidden with all that it calls
    ORIGIN_COUNT
};

struct function {
    str_id name, system_name, file;
    uint32_t start_line;
    uint32_t origin;
    // What --signatures shows in place of the name: "solve!(::Vector{Float32})". May be 0.
    str_id signature;
};

struct line {
    uint32_t function, line, column;
};

struct location {
    uint64_t address;
    uint32_t mapping;
    uint32_t first_line, line_count; // in profile.lines, the innermost inlined call first
    bool is_folded;
};

// A node of the stack tree. A parent's id is always below its children's.
struct stack {
    uint32_t parent, location;
};

// A string label when `text` is not 0, else a numeric one.
struct label {
    str_id key, text, unit;
    int64_t number;
};

struct label_set {
    uint32_t first, count; // in profile.labels, sorted by key id
};

struct sample {
    uint32_t stack, label_set;
};

struct profile {
    struct strtab strings;
    VEC(struct metric) metrics;
    VEC(struct mapping) mappings;
    VEC(struct function) functions;
    VEC(struct line) lines;
    VEC(struct location) locations;
    VEC(struct stack) stacks;
    VEC(struct label) labels;
    VEC(struct label_set) label_sets;
    VEC(struct sample) samples;
    i64_vec values; // samples × metrics

    str_id default_metric; // a metric's name; 0 means the last metric
    struct metric period_type;
    int64_t period;
    int64_t start_unix_ns, duration_ns;
    str_id drop_frames, keep_frames, doc_url;
    VEC(str_id) comments;

    struct timeline timeline;
    struct attachments attached;

    struct id_table mapping_index, function_index, location_index, stack_index, label_set_index,
        sample_index;
    bool stack_index_released;
    // It will be the `from` of profile_merge, and nothing else. That finds the equal strings,
    // functions and locations, so its reader need not.
    bool is_only_merged;
    u32_vec sample_order; // optional: see sample_order.h
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
void profile_destroy_pointee(struct profile **profile);
#define AUTO_PROFILE CLEANUP(profile_destroy_pointee)

static inline str_id profile_string(struct profile *profile, const char *text)
{
    return strtab_add(&profile->strings, text);
}

static inline const char *profile_text(const struct profile *profile, str_id id)
{
    return strtab_text(&profile->strings, id);
}

// Appends a metric and returns its index. Existing samples get 0 for it.
uint32_t profile_add_metric(struct profile *profile, const char *name, const char *unit);
// The metric's index, or -1.
int profile_find_metric(const struct profile *profile, const char *name);

// Each of these returns the id of the equal entry, and adds one if there is none.
uint32_t profile_mapping(struct profile *profile, struct mapping mapping);
uint32_t profile_function(struct profile *profile, struct function function);
// Ignores `location.first_line`. `lines` must not point into the profile.
uint32_t profile_location(struct profile *profile, struct location location,
                          const struct line *lines);
// The same for many, which is quicker. Each one's `first_line` counts in `lines`.
void profile_locations(struct profile *profile, const struct location *locations, size_t count,
                       const struct line *lines, uint32_t *ids);
// profile_stack's slow half.
uint32_t profile_find_stack(struct profile *profile, uint32_t parent, uint32_t location);

static inline uint32_t profile_stack(struct profile *profile, uint32_t parent, uint32_t location)
{
    // Most nodes directly follow their parent. Those are found without the index, and stay out of
    // it.
    const struct stack *next = profile->stacks.items + parent + 1;
    if (parent + 1 < profile->stacks.len && next->parent == parent && next->location == location)
        return parent + 1;
    return profile_find_stack(profile, parent, location);
}

// The order of the labels in a set, for qsort.
int label_compare(const void *left, const void *right);
// Sorts `labels` in place. A key may repeat.
uint32_t profile_label_set(struct profile *profile, struct label *labels, size_t count);
uint32_t profile_sample(struct profile *profile, uint32_t stack, uint32_t label_set);
// A hint that profile_sample will soon be asked for it.
void profile_prefetch_sample(const struct profile *profile, uint32_t stack, uint32_t label_set);
// For a sample that can only equal those that were added with the caller's own `index`.
uint32_t profile_sample_among(struct profile *profile, struct id_table *index, uint32_t stack,
                              uint32_t label_set);
// For a sample that the caller knows to be new.
uint32_t profile_new_sample(struct profile *profile, uint32_t stack, uint32_t label_set);

// These add an entry even if there is an equal one, and nothing will find it. They are for a
// profile that `is_only_merged`.
static inline uint32_t profile_new_function(struct profile *profile, struct function function)
{
    vec_push(&profile->functions, function);
    return (uint32_t)profile->functions.len - 1;
}

static inline uint32_t profile_new_location(struct profile *profile,
                                            const struct location *location,
                                            const struct line *lines)
{
    vec_push(&profile->locations,
             (struct location){ location->address, location->mapping, (uint32_t)profile->lines.len,
                                location->line_count, location->is_folded });
    for (size_t i = 0; i < location->line_count; i++)
        vec_push(&profile->lines, lines[i]);
    return (uint32_t)profile->locations.len - 1;
}

// Makes room for that many more, so that the tables need not grow step by step.
void profile_expect(struct profile *profile, size_t functions, size_t locations);
// Frees the memory that only adding stacks and samples needs. The next addition rebuilds it.
void profile_release_indices(struct profile *profile);

// The same function, with `arguments` such as "(::Int64)" after the name in its signature. Only
// managed code has any.
uint32_t profile_specialization(struct profile *profile, uint32_t function, const char *arguments);
// A location with no address, and one function that has only a name.
uint32_t profile_named_location(struct profile *profile, const char *name, enum origin origin);
// Whether it is FRAME_SPAWNED, so that its callers are the stack of another task or thread.
bool profile_is_spawn(const struct profile *profile, uint32_t location);
uint32_t profile_stack_from_leaf(struct profile *profile, const uint32_t *locations, size_t depth);
// The set with `label` in place of any label of the same key.
uint32_t profile_label_set_with(struct profile *profile, uint32_t label_set, struct label label);
// The set's first label with that key, or NULL.
const struct label *profile_find_label(const struct profile *profile, uint32_t label_set,
                                       str_id key);

// One value per metric. Valid until a sample or metric is added.
static inline int64_t *profile_values(const struct profile *profile, uint32_t sample)
{
    return profile->values.items + (size_t)sample * profile->metrics.len;
}

// Wraps around as pprof's sums do, since a file may hold any numbers.
static inline int64_t value_sum(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t value_difference(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline const struct line *profile_lines(const struct profile *profile, uint32_t location)
{
    return profile->lines.items + profile->locations.items[location].first_line;
}

// Adds to a sample's value, and puts that amount on the timeline.
void profile_add_timed(struct profile *profile, uint32_t sample, uint32_t metric, int64_t value,
                       int64_t start_ns, int64_t duration_ns);
