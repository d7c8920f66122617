// The heap's part of a recording: turns the agent's samples into the five heap metrics.
//
// planner.h tells the agent what to patch, coverage.h says what was missed, and ledger.h adds up.
#pragma once

#include "capture/agent/source.h"
#include "record/feature.h"

enum {
    HEAP_DEFAULT_INTERVAL = 512 << 10
};

// Call it before the source starts. The caller has the agent preloaded, unless `attached`.
struct feature *heap_feature_create(struct agent_source *agents, uint64_t interval, bool attached);
