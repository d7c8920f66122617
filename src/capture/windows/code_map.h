// Where a process has code. Windows tells only a debugger of a new DLL, and a debugger changes how
// a program runs, so the loader's own list is read.
#pragma once

#include "capture/windows/process.h"

struct code_area {
    uint64_t start, limit;
    uint32_t timestamp; // from a PE file's header, or 0
    char *path;         // "" for a JIT's memory
    bool is_new;        // the caller's to clear
};

// `{0}` is an empty one.
struct code_map {
    VEC(struct code_area) areas;
    uint64_t list;                  // the address of the loader's
    uint64_t last_entry, last_base; // of that list, when it was read
};

// Reads the list of DLLs if its end has changed, or with `in_any_case`. False until the loader has
// begun its work.
bool code_map_update(struct code_map *map, HANDLE process, bool in_any_case);
// Adds the executable memory around an address, unless that is known.
void code_map_explain(struct code_map *map, HANDLE process, uint64_t address);
// Adds all executable memory that is of no DLL. It takes a system call for each region.
void code_map_search(struct code_map *map, HANDLE process);
void code_map_deinit(struct code_map *map);
