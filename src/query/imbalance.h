// How evenly work is spread over ranks, processes or threads, all called members here.
#pragma once

#include "query/groups.h"

struct member {
    const char *name;   // as in a grouping
    uint32_t label_set; // has its pid, host and rank
    int64_t computing, communication, idle;
    bool is_peer;     // it shares the work, unlike a helper or a launcher
    int64_t compared; // a peer's computing; a thread's, less what only one thread could have done
};

// One frame's compared computing across the peers.
struct spread {
    uint32_t frame;
    uint32_t slowest; // a member
    int64_t least, mean, most;
    int64_t saving; // most - mean: what perfect balance would take off the slowest
};

struct imbalance {
    struct selection *selection; // has the frames, the metric and the notes
    const char *key;             // the label that tells members apart
    bool idle_is_estimated;      // as lifetime less CPU time, for want of the `wall` metric
    VEC(struct member) members;  // in natural order
    size_t peer_count;
    bool is_time;               // the metric is
    bool is_balanced;           // there are peers, and balance would save too little to tell
    struct spread overall;      // of all that is compared; its frame is 0
    VEC(struct spread) spreads; // largest saving first
    size_t frame_count;         // of spreads, before the limit
    i64_vec matrix;             // spreads × members, the member varying fastest
    struct grouping grouping;
};

// Members are told apart by the query's first `by` label; without one by the first of rank,
// process and thread that has peers. Values are flat, or cum if the query says so. The query's
// limit (20 unless set) bounds the spreads.
struct imbalance *imbalance_create(const struct profile *profile, const struct query *query,
                                   struct error *error);
void imbalance_destroy(struct imbalance *imbalance);
void imbalance_destroy_pointee(struct imbalance **imbalance);
#define AUTO_IMBALANCE CLEANUP(imbalance_destroy_pointee)
