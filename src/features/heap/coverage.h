// Works out which processes the heap profile cannot see, and says why. For the tracker's thread.
#pragma once

#include "record/tracker.h"

// What is known of one process image. A forked child starts with a copy.
struct heap_witness {
    const char *program; // the first file that it mapped
    bool has_loader;
    uint64_t coverage; // see enum heap_coverage
};

void heap_witness_module(struct heap_witness *witness, const struct module *module);

// `told` keeps a problem from being repeated for each of many processes with one name.
void heap_tell_problem(struct tracker *tracker, struct u64_map *told, const struct process *process,
                       const char *problem);
// Tells of anything that was missed in a process that has ended.
void heap_judge_coverage(struct tracker *tracker, struct u64_map *told,
                         const struct process *process, const struct heap_witness *witness,
                         bool attached);
