// What tasks.c, task_pages.c and task_waits.c share.
#pragma once

#include "arch/thread_state.h"
#include "base/strtab.h"
#include "runtimes/julia/tasks.h"
#include "runtimes/julia/threads.h"

enum {
    LARGEST_TASK = 1024 // bytes of the struct
};

// Of a Task, most of which its Julia type does not describe.
struct task_layout {
    uint32_t size;
    struct member state, queue, thread_index, thread, handler, context, stack, stack_size;
    bool is_context_inline;
};

// A Task's members at one moment.
struct task_fields {
    uint64_t queue;           // 0 for none
    uint64_t thread;          // the state of the one that it is on, or 0
    uint64_t handler;         // a place on its stack, in the innermost `try`
    uint64_t context;         // where its registers are saved, unless that is in the Task
    struct jump_buffer saved; // if it is
    uint64_t stack, stack_size;
    uint32_t copied_size; // of a task whose stack is copied aside when it parks; else 0
    int16_t thread_index;
    uint16_t is_first; // as wide as leaves no padding
};

// The pages of the collector that hold Tasks.
struct task_pages {
    bool is_needed;
    struct member next, cell_size_member, data;
    uint32_t record_size, cell_size;
    u64_vec starts;
    struct u64_map records; // of all pages, as of the last walk
    int64_t next_whole_walk_ns;
    uint64_t live_bytes; // by the collector's count, at the last whole walk
};

// A copy of some memory, for reading its items in turn with few system calls.
struct window {
    uint64_t start;
    size_t size;
    uint8_t bytes[4096];
};

// Of one thread.
struct task_list {
    size_t first_slot;
    uint64_t root_task, items, stack_base;
};

struct julia_tasks {
    struct task_source source;
    struct julia_reader *reader;
    const struct module *runtime;
    struct process_memory memory;
    uint64_t guard_address;

    bool has_layouts;
    struct julia_thread_layout thread_layout;
    struct task_layout layout;
    julia_thread_vec threads;
    uint64_t task_tag, nothing, pointer_guard;
    u64_vec run_queues;
    int64_t run_queues_expire_ns;

    // The slots: each thread's first task and its list of live ones, and then the pages' cells.
    VEC(struct task_list) lists; // as `threads`
    size_t first_page_slot;
    struct task_pages pages;
    // Used while slots are read one after another.
    size_t next_slot;
    struct window list_window, cell_window;

    buffer snapshot;
    struct u64_map queue_owners; // a wait queue → the object that it is part of
    struct u64_map type_names;   // a type → its text in `texts`
    struct strtab texts;
};

// False unless it is a Task that has started and not ended.
bool julia_task_fields(struct julia_tasks *tasks, uint64_t id, struct task_fields *fields);
// Of a task that is on no thread; NULL when that fails. It has at most `most` bytes of the stack.
const struct snapshot *julia_task_snapshot(struct julia_tasks *tasks,
                                           const struct task_fields *fields, size_t most);

// Brings the pages up to date, and returns how many cells they have.
size_t task_pages_count_cells(struct julia_tasks *tasks);
uint64_t task_pages_cell(const struct task_pages *pages, size_t index);
void task_pages_deinit(struct task_pages *pages);

bool julia_task_find_wait(struct task_source *source, uint64_t id, struct task_wait *wait);
