// The lines, types and holders that keep the heap's memory, and how fast each grew.
#pragma once

#include "query/selection.h"

// Stands for the Julia objects that no search reached.
#define HOLDER_UNKNOWN "[unknown]"

enum keeper_kind {
    KEEPER_LINE,
    KEEPER_TYPE,
    KEEPER_HOLDER,
    KEEPER_KINDS
};

struct keeper {
    const char *name; // of a line, its function's
    uint32_t frame;   // of a line, in `selection`; else 0
    // Of a line: those of most of its bytes, or NULL.
    const char *type, *holder;
    int64_t at_peak, at_end;
    int64_t bytes_per_second; // 0 unless it grew steadily: see growth.h
    int64_t near_end;         // of one that grew: the most that it kept shortly before the end
};

typedef VEC(struct keeper) keeper_vec;

struct keepers {
    // Of inuse_space. NULL when the profile lacks that, and there is then nothing else.
    struct selection *selection;
    bool has_peak, has_growth;        // the profile has those metrics
    int64_t peak_total;               // as `selection->total`, which is of the end
    keeper_vec of_kind[KEEPER_KINDS]; // by the larger of their two amounts
};

// The query's metric is not used. Its granularity should be lines.
bool keepers_compute(struct keepers *keepers, const struct profile *profile,
                     const struct query *query, struct error *error);
// The same at the user's own lines, which tell more than a container's insides. It keeps to the
// query if that chooses frames itself, or if those lines keep under half. Set `mine.is_library`.
bool keepers_find(struct keepers *keepers, const struct profile *profile, const struct query *query,
                  struct error *error);
void keepers_deinit(struct keepers *keepers);
#define AUTO_KEEPERS CLEANUP(keepers_deinit)

static inline int64_t keeper_most(const struct keeper *keeper)
{
    return MAX(keeper->at_peak, keeper->at_end);
}
