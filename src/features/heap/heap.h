// The heap's part of a recording: turns the agent's samples into the heap's metrics.
//
// planner.h tells the agent what to patch, coverage.h says what was missed, and ledger.h adds up.
#pragma once

#include "capture/agent/source.h"
#include "features/heap/ledger.h"
#include "record/feature.h"

enum {
    HEAP_DEFAULT_INTERVAL = 512 << 10
};

// Call it before the source starts. The caller has the agent preloaded, unless `attached`.
struct feature *heap_feature_create(struct agent_source *agents, uint64_t interval, bool attached);
// On the tracker's thread: whether the agent has code of its making between these addresses.
bool heap_feature_has_stubs(struct feature *heap, struct process *process, uint64_t start,
                            uint64_t limit);
// Before the feature is prepared.
void heap_feature_observe(struct feature *heap, struct heap_observer observer);
// It is there once the feature has been prepared, and is the builder's.
struct heap_ledger *heap_feature_ledger(struct feature *heap);
