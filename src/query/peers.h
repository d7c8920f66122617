// Finds which ranks, processes or threads share a piece of work, so that only they are compared.
#pragma once

#include "query/groups.h"

struct peers {
    bool *is_peer;  // by group
    bool *compared; // by sample: whether it is of a peer, and part of the shared work
    size_t count;
};

// `grouping` is by `key`, and `is_member` says which of its groups may be peers. Of the query, only
// the metric, the time range and what is the user's matter: a peer stays one under any filter.
struct peers peers_find(const struct profile *profile, const struct query *query, const char *key,
                        const struct grouping *grouping, const bool *is_member);
void peers_deinit(struct peers *peers);

// Tells processes apart by host and pid.
uint64_t process_key(const struct profile *profile, uint32_t label_set);
// Whether the samples of that label set are of a process's first thread.
bool is_main_thread(const struct profile *profile, uint32_t label_set);
