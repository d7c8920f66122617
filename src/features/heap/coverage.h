// Works out which processes the heap profile cannot see, and says why. For the tracker's thread.
#pragma once

#include "record/tracker.h"

// What an image that began with an exec has done, together with its forked children.
struct heap_family;

// What the heap profile sees of one process image. A forked child starts with a copy.
struct heap_visibility {
    const char *program; // the first file that it mapped, or NULL
    bool has_loader;     // it has mapped the dynamic loader
    uint64_t coverage;   // a set of enum heap_coverage
    struct heap_family *family;
};

// `parent` is NULL unless the process was forked. heap_judge_coverage undoes it.
void heap_visibility_init(struct heap_visibility *seen, const struct heap_visibility *parent);
// Either amount may be 0.
void heap_note_use(struct heap_visibility *seen, int64_t cpu_ns, int64_t resident_bytes);

// `reported` keeps a finding from being repeated for each of many processes with one name.
// `problem` is a clause from the process's agent.
void heap_report_problem(struct tracker *tracker, struct u64_map *reported,
                         const struct process *process, const char *problem);
// Reports anything that was missed in a process that has ended.
void heap_judge_coverage(struct tracker *tracker, struct u64_map *reported,
                         const struct process *process, struct heap_visibility seen, bool attached);
