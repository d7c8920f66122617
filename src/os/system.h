// Small services of the operating system and its C library.
#pragma once

#include "base/memory.h"

// "" when unknown. The caller frees it.
char *system_host_name(void);

// The file that lists the running kernel's symbols, if that has this build id; else NULL.
const char *system_kernel_symbols(const char *build_id);

// Bytes fit for a secret. Fails with `errno` set.
bool system_random_bytes(void *out, size_t size);

// Call it first. On Linux, a write past the limit on file sizes then fails instead of ending this
// process, though not its children. On Windows, it sets up the standard streams and the console.
void system_prepare(void);

// Lets this process open as many files as it may, and has a write to a closed pipe fail instead of
// ending it. Children started afterwards inherit both.
void system_lift_limits(void);

// Hints to malloc, for the whole process. The first suits reading many small inputs in turn, whose
// memory would else be faulted in anew for each. The second suits tables that grow large, whose
// old copies would else be kept.
void allocator_keep_freed_memory(void);
void allocator_release_large_blocks(void);
// Like the second, and spares threads a system call for each page by which their heaps grow.
void allocator_grow_in_large_steps(void);
// Gives the system back what has been freed.
void allocator_return_free_memory(void);
