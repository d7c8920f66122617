// The open regions of one process that are not tied to a thread's nesting: any thread may end one,
// by its key. Spans with the same key nest.
#pragma once

#include "features/regions/ledger.h"
#include "protocol/regions.h"

struct span {
    struct open_region region;
    struct owner owner;
    enum log_kind kind; // of the entry that began it
    bool began_paused;
    struct span *outer; // with the same key
    // Its place among the spans that label one thread, or all threads. `link` points to whatever
    // points to this one.
    struct span *older, **link;
};

struct task_stack {
    uint64_t low, high;
};

struct spans {
    struct u64_map innermost; // by key
    size_t count;
    struct span *newest_phase, *spare;
    VEC(struct task_stack) stacks; // sorted; `low` is the key
    struct task_stack last_noted;
};

void spans_deinit(struct spans *spans);

// NULL when too many are open. With `newest`, it goes to the front of that list.
struct span *spans_open(struct spans *spans, uint64_t key, struct span **newest);
struct span *spans_innermost(const struct spans *spans, uint64_t key);
// Frees the key's innermost span, which must exist.
void spans_close(struct spans *spans, uint64_t key);
// Empties a list, and leaves its spans open.
void spans_unlist(struct span **newest);
// Each key that has an open span. The caller frees the vector.
u64_vec spans_keys(const struct spans *spans);

// Replaces any stacks that it overlaps.
void spans_note_stack(struct spans *spans, uint64_t low, uint64_t high);
// The innermost span of the task whose stack holds `sp`, or NULL.
const struct span *spans_on_stack(const struct spans *spans, uint64_t sp);
