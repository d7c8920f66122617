// A profile's markers and counters, thinned to what a timeline's row can show.
#pragma once

#include "profile/profile.h"

#include <jansson.h>

struct time_window {
    int64_t from_ns, bin_ns;
    size_t bins;
};

// One curve: the points of one name in one process.
struct curve {
    uint64_t process;
    str_id name, unit;
};

struct annotations {
    const struct profile *profile;
    // For each label set, a key for its process and one for its thread. 0 without a pid.
    uint64_t *process_of_set, *thread_of_set;
    struct u64_map marked; // the processes and threads that have markers
    VEC(struct curve) curves;
};

struct annotations annotations_create(const struct profile *profile);
void annotations_deinit(struct annotations *annotations);

// The markers of a process or of a thread. Owner 0 has the pauses, and markers of no process.
json_t *annotations_markers(const struct annotations *annotations, uint64_t owner,
                            const struct time_window *window);
// The curve's greatest value in each bin, and null outside its life.
json_t *annotations_curve(const struct annotations *annotations, const struct curve *curve,
                          const struct time_window *window);
