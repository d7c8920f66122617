// Debug information in which no unit refers to another, as in Julia's images, with a unit for each
// of some 25,000 functions.
//
// To reach a unit, libdw sets up all those before it, at 2 KB each. So it is shown a section that
// begins empty, and a unit is copied to the end of that when it is first needed.
#pragma once

#include "symbols/dwarf/sections.h"

struct unit_range {
    uint64_t start, limit;
    uint32_t unit; // its offset in the true section
};

// `{0}` stands for debug information of another kind.
struct lone_units {
    VEC(struct unit_range) ranges; // in the order of the units
    struct bytes info;
    struct bytes shown; // what libdw must take for the section
    size_t copied;
};

// False unless the units are many, and all of a plain kind. The sections must outlive it.
bool lone_units_init(struct lone_units *units, const struct bytes sections[DEBUG_SECTION_COUNT]);
void lone_units_deinit(struct lone_units *units);
// Gives the unit's own entry. Call it at most once for each.
bool lone_units_show(struct lone_units *units, Dwarf *dwarf, uint32_t unit, Dwarf_Die *entry);
