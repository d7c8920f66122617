// Saves a process's parts over time as counters, thinned so that a long run adds little.
#pragma once

#include "profile/profile.h"

// `{0}` is an empty one.
struct part_history {
    uint32_t label_set;
    bool is_waiting; // the latest reading is not saved, and may yet give way to the next
    int64_t time_ns, parts[MEMORY_PART_COUNT]; // of that reading
    int64_t saved_ns, most_saved_bytes;
};

// A second reading of the same time corrects the first.
void part_history_extend(struct profile *profile, struct part_history *history, int64_t time_ns,
                         const int64_t parts[MEMORY_PART_COUNT]);
// Saves a reading that has waited long, for a recording that is viewed early or cut off.
void part_history_settle(struct profile *profile, struct part_history *history);
void part_history_flush(struct profile *profile, struct part_history *history);
