// With -gsplit-dwarf a binary keeps only a skeleton of each unit, with its lines and addresses. The
// functions are in a .dwo file, or with those of all other units in a package, PROGRAM.dwp.
#pragma once

#include "symbols/dwarf/sections.h"
#include "symbols/elf/debug_file.h"

struct split_units;

// `main` has the skeletons. It, the paths and `search` must outlive the result.
struct split_units *split_units_create(const struct debug_sections *main, const char *binary_path,
                                       const char *debug_path, struct search_path search);
void split_units_destroy(struct split_units *units);

// The full unit for a skeleton. Any other unit comes back as it is, and so does a skeleton whose
// file cannot be found.
Dwarf_Die split_units_complete(struct split_units *units, Dwarf_Die skeleton);
// The skeleton of a unit that the above gave, or NULL.
Dwarf_CU *split_units_skeleton(const struct split_units *units, Dwarf_CU *unit);
// The first .dwo file that was missing or of another build, or NULL.
const char *split_units_missing(const struct split_units *units);
