// A process in a pid namespace knows its threads by other ids than the recorder does, and its agent
// writes those into its records. This translates them. It belongs to the draining thread.
#pragma once

#include "base/hash.h"
#include "base/vec.h"

struct thread_ids {
    uint32_t pid;
    uint32_t inner_pid;   // the same as `pid` outside a namespace, where nothing is translated
    struct u64_map outer; // by inner id
};

void thread_ids_init(struct thread_ids *ids, uint32_t pid);
void thread_ids_deinit(struct thread_ids *ids);

// A thread that ended before it was first asked for gets its process's id.
uint32_t thread_ids_translate(struct thread_ids *ids, uint32_t inner);

// A thread's last records are read after it has ended. So list the ended ones, by inner id, then
// drain the ring, and only then forget them.
void thread_ids_list_ended(const struct thread_ids *ids, u32_vec *ended);
void thread_ids_forget(struct thread_ids *ids, const u32_vec *ended);
