// What the tracker's files share.
#pragma once

#include "record/tracker.h"

// Calls a hook of every feature that has it.
#define EACH_FEATURE(tracker, hook, ...)                          \
    do {                                                          \
        vec_for_each (feature, (tracker)->features)               \
            if ((*feature)->hook)                                 \
                (*feature)->hook(*feature, tracker, __VA_ARGS__); \
    } while (0)

void tracker_apply_map(struct tracker *tracker, struct process *process,
                       const struct map_event *map);
