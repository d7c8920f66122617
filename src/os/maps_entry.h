// One mapping of a process's memory.
#pragma once

#include "base/memory.h"

struct maps_entry {
    uint64_t start, limit, file_offset, inode;
    uint32_t device_major, device_minor;
    bool executable;
    const char *path; // borrowed; "" for anonymous memory
};
