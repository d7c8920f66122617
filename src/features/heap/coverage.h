// Works out which processes the heap profile cannot see, and says why. For the tracker's thread.
#pragma once

#include "record/tracker.h"

// What the heap profile sees of one process image. A forked child starts with a copy.
struct heap_visibility {
    const char *program; // the first file that it mapped, or NULL
    bool has_loader;     // it has mapped the dynamic loader
    uint64_t coverage;   // a set of enum heap_coverage
};

// `reported` keeps a finding from being repeated for each of many processes with one name.
// `problem` is a clause from the process's agent.
void heap_report_problem(struct tracker *tracker, struct u64_map *reported,
                         const struct process *process, const char *problem);
// Reports anything that was missed in a process that has ended.
void heap_judge_coverage(struct tracker *tracker, struct u64_map *reported,
                         const struct process *process, struct heap_visibility seen, bool attached);
