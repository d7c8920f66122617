// A query applied to a profile: the samples that pass, on the frames that remain.
// It only reads the profile, which must outlive it. The query need not.
//
// The caller owns a selection, and a selection owns its tables. Its texts may be the profile's.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"
#include "query/causes.h"
#include "query/query.h"

// A row of `top`: a function, file, line or address, or a label's value.
// Ids depend only on the profile, the granularity and the label frames, not on the filters.
struct frame {
    const char *name;            // never empty; the file's path when the granularity is files
    const char *bare_name;       // the name without its argument types, if it has any; else NULL
    const char *file;            // or ""
    const char *object;          // the mapped file, or ""
    uint64_t address;            // 0 unless the granularity is addresses
    uint32_t line;               // for a whole function its first known line, or 0
    uint32_t function, location; // one of those in the profile that it stands for, or 0
    uint32_t start_line;
    uint8_t origin;
    bool is_label;
};

// The stacks as one tree, in depth-first order: a node's descendants are the nodes after it, up
// to `end`. Node 0 is the root and has no frame. Siblings may have the same frame.
struct path_node {
    uint32_t parent, end;
    uint32_t frame : 31, inlined : 1;
};

// A sample that passed. `value` is never 0.
struct entry {
    int64_t value;
    uint32_t node; // its innermost frame; 0 for an empty stack
    uint32_t sample;
};

struct row {
    int64_t flat, cum;
    uint32_t frame;
    bool inlined; // in every stack
};

struct selection {
    const struct profile *profile;
    uint32_t metric;
    const char *metric_name, *unit;
    enum granularity granularity;
    enum native_mode native;

    int64_t total;        // 100%
    int64_t selected;     // the sum of the entries
    bool has_folded;      // some frames were folded into their callers
    int64_t hidden_idle;  // in neither of those
    string_vec notes;     // sentences for the reader: what is hidden, why the result is empty
    string_vec unmatched; // those of the notes that tell of a filter that matches nothing

    VEC(struct frame) frames; // frame 0 is none
    VEC(struct path_node) nodes;
    VEC(struct entry) entries; // in no particular order
    int64_t *before;           // for each node and one more, the sum of the nodes before it
    struct row *totals;        // by frame, in a selection without a tree; else NULL

    // Values of the `category` label, the known ones first. "" stands for samples without one.
    VEC(const char *) categories;
    uint8_t *category_of_set; // by label set

    uint8_t *cause_of_set; // NULL when the metric has no causes
    // Beside `totals`, if there are causes: of each frame's flat, or its cum if the query sorts so.
    struct causes *total_causes;

    struct strtab texts;
};

// Fails on an unknown metric or label, and on a time range when the metric has no timeline.
struct selection *selection_create(const struct profile *profile, const struct query *query,
                                   struct error *error);
// The same with totals by frame in place of the tree, which takes most of the memory.
// It suits rows_compute and rows_trim alone.
struct selection *selection_create_without_tree(const struct profile *profile,
                                                const struct query *query, struct error *error);
// As selection_create, but without folding when that would hide every frame whose name matches.
struct selection *selection_create_showing(const struct profile *profile, const struct query *query,
                                           const struct pattern *pattern, struct error *error);
void selection_destroy(struct selection *selection);
void selection_destroy_pointee(struct selection **selection);
#define AUTO_SELECTION CLEANUP(selection_destroy_pointee)

// The index of the metric that `name` means; NULL means the profile's default.
bool query_find_metric(const struct profile *profile, const char *name, uint32_t *metric,
                       struct error *error);
// The sum over all samples; 0 for an absent metric.
int64_t profile_metric_total(const struct profile *profile, const char *metric);

// A new profile with every metric of the samples that pass, and the frames that remain. It keeps
// lines and addresses whatever the granularity, and the timeline and attachments. Under a time
// range it lacks the metrics that have no timeline.
struct profile *query_filtered_profile(const struct profile *profile, const struct query *query,
                                       struct error *error);

// Adds the frame's name, and what the granularity adds to it: "solve src/a.jl:12".
void selection_describe(const struct selection *selection, uint32_t frame, buffer *out);

// Sets `matches[frame]` for the frames whose name or file matches, and returns the value of the
// samples that have such a frame.
int64_t selection_search(const struct selection *selection, const struct pattern *pattern,
                         bool *matches);

static inline bool frame_name_matches(const struct frame *frame, const struct pattern *pattern)
{
    return pattern_matches(pattern, frame->name) ||
           (frame->bare_name && pattern_matches(pattern, frame->bare_name));
}

static inline uint64_t value_magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static inline double value_percent(int64_t value, int64_t total)
{
    return total ? 100.0 * (double)value / (double)value_magnitude(total) : 0;
}

static inline int64_t node_flat(const struct selection *selection, uint32_t node)
{
    return value_difference(selection->before[node + 1], selection->before[node]);
}

static inline int64_t node_cum(const struct selection *selection, uint32_t node)
{
    return value_difference(selection->before[selection->nodes.items[node].end],
                            selection->before[node]);
}

static inline uint32_t entry_label_set(const struct selection *selection, const struct entry *entry)
{
    return selection->profile->samples.items[entry->sample].label_set;
}

// A comparison has no profile, and keeps each entry's side in place of its sample.
static inline uint32_t entry_category(const struct selection *selection, const struct entry *entry)
{
    return selection->profile ? selection->category_of_set[entry_label_set(selection, entry)]
                              : entry->sample;
}
