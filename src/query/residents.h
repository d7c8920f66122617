// Each process's resident memory: at its peak, at its end, and over time.
#pragma once

#include "base/buffer.h"
#include "profile/curve_window.h"
#include "profile/profile.h"
#include "query/query.h"

struct resident {
    uint32_t label_set; // has its pid, process, host and rank
    struct memory_record peak, end;
    VEC(struct curve_point) curve;
};

struct residents {
    VEC(struct resident) processes; // by their peak, largest first
    // All processes together, with shared pages counted once. For merged recordings it is the sum
    // of their peaks. All 0 when unknown, or when the query leaves processes out.
    struct memory_record tree;
};

// Of the query, only the filters on a process's own labels apply. A profile from before there were
// memory_records gives what its curves show.
bool residents_compute(struct residents *residents, const struct profile *profile,
                       const struct query *query, struct error *error);
void residents_deinit(struct residents *residents);
#define AUTO_RESIDENTS CLEANUP(residents_deinit)

// How many have a twentieth of the largest's peak, or more. They come first.
size_t residents_count_large(const struct residents *residents);
// Whether the total of all processes tells more than the largest does.
bool residents_have_tree(const struct residents *residents);

int64_t resident_pid(const struct profile *profile, const struct resident *resident);
// Adds "julia (pid 12)", and its rank if it has one.
void resident_describe(const struct profile *profile, const struct resident *resident, buffer *out);

static inline int64_t memory_unexplained(const struct memory_record *record)
{
    return record->resident - memory_explained(record->parts);
}

// The keys are part of the CSV's and JSON's contract. The last is for what no part explains.
extern const struct part_name {
    const char *key, *title;
} memory_part_names[MEMORY_PART_COUNT + 1];

static inline int64_t memory_part_bytes(const struct memory_record *record, int part)
{
    return part < MEMORY_PART_COUNT ? record->parts[part] : memory_unexplained(record);
}

static inline bool resident_has_parts(const struct resident *resident)
{
    return memory_explained(resident->peak.parts) || memory_explained(resident->end.parts);
}
