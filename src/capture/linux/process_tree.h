// The threads of a running process and of all its descendants.
#pragma once

#include "base/vec.h"

struct relative {
    uint32_t pid, tid, parent_pid;
};
typedef VEC(struct relative) relative_vec;

// Parents come before their children. The recorder and what it started are left out, since it may
// be one of the descendants. Returns false if the kernel does not list children.
bool family_list(uint32_t pid, relative_vec *family);

struct thread_status {
    char state; // as in ps: R, S, D, T, Z
    uint32_t pid, parent_pid;
};

bool thread_status_read(uint32_t tid, struct thread_status *status);
