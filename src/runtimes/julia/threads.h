// The threads of a running Julia, from its own table of them. Their states are C structs, whose
// layout comes from the debug information of the runtime's library.
#pragma once

#include "runtimes/julia/objects.h"
#include "symbols/dwarf/layouts.h"

// A list of pointers in the runtime's C code.
struct julia_list_layout {
    struct member length, items;
};

// Of a thread's state. `{0}` is an unknown one.
struct julia_thread_layout {
    bool is_known;
    struct member gc_state, root_task, current_task, stack_base, system_id, pages;
    struct julia_list_layout live_tasks;
};

struct julia_thread_layout julia_thread_layout_of(struct layouts *runtime);

struct julia_thread {
    uint64_t state;     // its jl_tls_states_t
    uint64_t system_id; // its pthread_t
    uint32_t index;     // its threadid(), less 1
    uint32_t tid;       // in the process's own pid namespace
};
typedef VEC(struct julia_thread) julia_thread_vec;

// Adds the threads that have started since the last call. Julia never takes one off its table.
void julia_threads_update(struct julia_reader *reader, const struct julia_thread_layout *layout,
                          julia_thread_vec *threads);
// A member of at most 8 bytes of the struct at `address`; 0 if it cannot be read.
uint64_t julia_member(struct julia_reader *reader, uint64_t address, struct member member);
