// Chooses which system calls to watch in a process. A CPU watches only a few addresses at once, and
// a C library has hundreds of such calls. So it is those that last took long, those that
// the thread's stack hints at, and in turn the others, from the likeliest to take long.
#pragma once

#include "record/tracker.h"

// `{0}` is a new one, for one process.
struct call_sites {
    uint64_t recent[MOST_WATCHED_RETURNS - 1]; // return addresses, the latest first; or 0
    VEC(struct call_site {
        int rank;
        uint64_t return_address;
        uint64_t function;
    }) all; // by rank
    size_t next, turn, misses;
    bool is_listed;
};

// For a call that took long.
void call_sites_note_use(struct call_sites *sites, uint64_t return_address);
// Fills in the watch's returns. `is_searching` while watches give no answer. `sp` is where the
// thread's stack pointer was last seen, or 0.
void call_sites_choose(struct call_sites *sites, const struct engine *engine,
                       const struct address_space *space, bool is_searching, uint64_t sp,
                       struct kernel_watch *watch);
void call_sites_deinit(struct call_sites *sites);
