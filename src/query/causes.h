// What time is made of, in the user's terms. A sample's cause follows from its `category` and
// `detail` labels.
#pragma once

#include "profile/profile.h"

struct selection;

enum cause {
    CAUSE_COMPUTING,
    CAUSE_DISPATCH,
    CAUSE_ALLOCATION,
    CAUSE_GC,
    CAUSE_COMPILATION,
    CAUSE_KERNEL,
    CAUSE_WAITING, // blocked, or spinning
    CAUSE_COMMUNICATION,
    CAUSE_RUNTIME, // its other work, such as loading packages
    CAUSE_UNKNOWN,
    CAUSE_COUNT
};

// In the order of `enum cause`, as fields of CSV and JSON.
#define CAUSE_COLUMNS \
    "computing,dispatch,allocation,gc,compilation,kernel,waiting,communication,runtime,unknown"

extern const char *const cause_names[CAUSE_COUNT];

struct causes {
    int64_t of[CAUSE_COUNT];
};

// An `enum cause` for each label set, which the caller frees. NULL when the profile has no
// categories, or the metric counts memory.
uint8_t *causes_of_label_sets(const struct profile *profile, const char *metric);

// A selection with causes in place of its categories, so that a tree's parts are causes. It shares
// all with the original, which must have causes, and is never destroyed.
struct selection selection_by_cause(const struct selection *selection);

// Splits what rows_by_key gives: each key's flat value, or its cumulative one. The caller frees
// the result, which is NULL when the selection has no causes.
struct causes *causes_by_key(const struct selection *selection, const uint32_t *key_of_frame,
                             size_t key_count, bool cumulative);

static inline void causes_add(struct causes *causes, enum cause cause, int64_t value)
{
    causes->of[cause] = value_sum(causes->of[cause], value);
}

// For a table that may be NULL.
static inline const struct causes *causes_at(const struct causes *table, size_t index)
{
    return table ? &table[index] : NULL;
}
