// Which code is where in one process image: its mapped files, and its JIT code at each time. It is
// part of a `struct process`, and only the tracker's thread uses it.
#pragma once

#include "record/pathless_code.h"
#include "symbols/jit/space.h"
#include "unwind/walk.h"

struct address_space {
    struct walk_target walked;
    struct process_memory memory; // through a living thread, which the first need not be
    struct binaries *binaries;
    struct jit_space *jit;
    VEC(struct code_range) ranges; // sorted; `code` is NULL for anonymous memory
    struct pathless_code pathless;
    int64_t moment_ns;   // the time that `walked` answers for
    int64_t polled_ns;   // when the JIT code was last read
    int64_t searched_ns; // when a search for unreported maps last found none
    bool maybe_stale;    // reports of new maps may have been lost
};

void address_space_init(struct address_space *space, struct process_memory memory,
                        struct binaries *binaries, struct jit_store *jit_store, int64_t time_ns);
void address_space_init_fork(struct address_space *space, const struct address_space *parent,
                             uint32_t pid, int64_t time_ns);
void address_space_deinit(struct address_space *space);
void address_space_read_through(struct address_space *space, uint32_t tid);

// The new range replaces what it overlaps. Returns its module, or NULL if it has none.
struct module *address_space_map(struct address_space *space, const struct map_event *map,
                                 uint64_t *bias);

// The space as it was at `time_ns`, for a walk.
struct walk_target *address_space_at(struct address_space *space, int64_t time_ns);
