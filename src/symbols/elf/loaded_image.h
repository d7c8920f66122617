// Rebuilds an ELF file from what a process has loaded of it: its code, its unwind tables, its build
// id and its dynamic symbols. That is all that an ordinary user can get of a deleted library.
#pragma once

#include "capture/target.h"
#include "symbols/module.h"

// `start` is the address of any mapping of the file. NULL if the process shows no ELF image there.
// `successor_fd` is the file that now has its path, or -1; it serves if it is the same build.
struct module *module_from_process(struct process_memory memory, uint64_t start, const char *path,
                                   int successor_fd);
// The same for an image whose header is at `base`, and which no file backs. NULL unless it has code
// at `address`.
struct module *module_from_memory(struct process_memory memory, uint64_t base, uint64_t address,
                                  const char *name);
