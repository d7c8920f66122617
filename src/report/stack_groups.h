// What the text and the JSON of `auger stacks` both show.
#pragma once

#include "query/selection.h"
#include "runtimes/runtimes.h"

// A thread, with the task that it runs if any; or a parked task. Absent texts are NULL.
struct stack_member {
    uint32_t pid, tid; // `tid` is 0 for a parked task
    uint64_t task;
    const char *process, *thread, *rank, *category, *detail, *waits_on;
    uint64_t awaited;
    int64_t deadlock;
    uint32_t stack, node; // in the profile, and in the selection
};

struct stack_group {
    VEC(const struct stack_member *) members; // by process, and then by id
};

struct deadlock {
    VEC(const struct stack_member *) members; // each waits for the next
};

struct stack_groups {
    const struct selection *selection;
    VEC(struct stack_member) members;
    VEC(struct stack_group) groups; // deadlocked ones first, then running, waiting and idle
    VEC(struct deadlock) deadlocks;
    size_t processes, threads, tasks;
};

void stack_groups_init(struct stack_groups *groups, const struct selection *selection);
void stack_groups_deinit(struct stack_groups *groups);

static inline uint64_t stack_member_id(const struct stack_member *member)
{
    return member->tid ?: member->task;
}
