// The tasks of one running process, as its runtime's live half reads them. They go on meanwhile, so
// each answer is of its own moment. All calls come on the tracker's thread.
#pragma once

#include "base/buffer.h"
#include "capture/target.h"

enum task_outcome {
    TASK_NONE,      // the slot holds no task that has started and not ended
    TASK_MOVED,     // it changed while it was read
    TASK_ON_THREAD, // which runs it, or looks for another from its stack
    TASK_OFF_THREAD,
};

enum task_queue {
    TASK_ON_NO_QUEUE,
    TASK_ON_WAIT_QUEUE,
    TASK_ON_RUN_QUEUE
};

struct task {
    uint64_t id;
    enum task_queue queue;
    uint64_t queue_id; // the same for tasks on the same queue; 0 for none
    uint32_t tid;      // with TASK_ON_THREAD; else 0
    // With TASK_OFF_THREAD, if it was asked for. Valid until the next call on the source.
    const struct snapshot *snapshot;
};

struct task_wait {
    const char *object; // the type of what it waits on; lasts as long as the source
    bool is_lock;
    uint64_t task; // the one that holds the lock, or whose end it waits for; or 0
};

struct task_source {
    // Takes stock. Each task is then in one of that many slots, which may be far more than tasks.
    size_t (*count_slots)(struct task_source *source);
    enum task_outcome (*read_slot)(struct task_source *source, size_t slot, bool with_stack,
                                   struct task *task);
    // The same for a task that is known by its id, and with its stack.
    enum task_outcome (*read_task)(struct task_source *source, uint64_t id, struct task *task);
    // Appends the live tasks among those that are likeliest to have lived long.
    void (*list_elders)(struct task_source *source, size_t most_reads, u64_vec *ids);
    // False when it is not waiting, or on nothing that the source knows. It may take tens of reads.
    bool (*find_wait)(struct task_source *source, uint64_t id, struct task_wait *wait);
    // Appends the threads that a garbage collection is now waiting for.
    void (*list_late_threads)(struct task_source *source, u32_vec *tids);

    // Why the tasks cannot be read, as a clause; or NULL. It is known after count_slots.
    const char *obstacle;
};
