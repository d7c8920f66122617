// Rebuilds an ELF file from what a process has loaded of it: its code, its unwind tables, its build
// id and its dynamic symbols. That is all that an ordinary user can get of a deleted library.
#pragma once

#include "symbols/module.h"

// `start` is the address of any mapping of the file. NULL if the process shows no ELF image there.
struct module *module_from_process(uint32_t pid, uint64_t start, const char *path);
