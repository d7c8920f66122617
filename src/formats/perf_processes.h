// The threads and mapped code of a perf.data, as of the record being read.
#pragma once

#include "profile/profile.h"

// perf's pid for the kernel's own mappings.
#define PERF_KERNEL_PID UINT32_MAX

struct perf_processes {
    struct profile *profile;
    VEC(struct perf_process) all;
    struct u64_map by_pid, commands; // an index plus one; a name by tid
    uint64_t changes;                // of any mappings
};

void perf_processes_deinit(struct perf_processes *processes);
// It replaces whatever was at its addresses.
void perf_processes_map(struct perf_processes *processes, uint32_t pid, struct mapping mapping);
void perf_processes_fork(struct perf_processes *processes, uint32_t parent, uint32_t child);
void perf_processes_exec(struct perf_processes *processes, uint32_t pid);
// NULL where nothing is mapped. Valid until the next change.
const struct mapping *perf_processes_mapping(struct perf_processes *processes, uint32_t pid,
                                             uint64_t address);
// A location that has no names yet.
uint32_t perf_processes_location(struct perf_processes *processes, uint32_t pid, uint64_t address);
