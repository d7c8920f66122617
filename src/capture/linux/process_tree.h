// The threads of a running process and of all its descendants.
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct tree_thread {
    uint32_t pid, tid, parent_pid;
};
typedef VEC(struct tree_thread) tree_thread_vec;

// Fails, in the user's words, unless `pid` is a living process other than the caller.
bool process_is_running(uint32_t pid, struct error *error);

// Parents come before their children. The recorder and what it started are left out, since it may
// be one of the descendants. Returns false if the kernel does not list children.
bool process_tree_list(uint32_t pid, tree_thread_vec *tree);
