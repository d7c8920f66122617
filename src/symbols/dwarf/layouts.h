// Where the members of a library's C structs lie, by its debug information. It shares nothing that
// changes with the thread that names addresses.
#pragma once

#include "symbols/module.h"

struct layouts;

struct member {
    uint32_t offset, size; // `size` is 0 for one that was not found
};

// NULL when the module has no debug information. The module must outlive the result.
struct layouts *layouts_open(const struct module *module);
void layouts_close(struct layouts *layouts);

// `path` is a member's name, several joined by dots, or "" for the whole struct. The search goes
// through the file's units in order, so it is quick for a struct that most of them use.
struct member layouts_member(struct layouts *layouts, const char *struct_name, const char *path);
