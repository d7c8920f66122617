// Full names for the C++ functions that DWARF gives no linkage name: static ones, those in
// anonymous namespaces, and lambdas.
#pragma once

#include "base/arena.h"
#include "base/hash.h"

#include <elfutils/libdw.h>

// `{0}` is an empty cache.
struct dwarf_names {
    struct u64_map names, children; // both by the address of an entry
    struct arena arena;
};

void dwarf_names_deinit(struct dwarf_names *names);
// The plain name in any other language; "" when there is none.
const char *dwarf_qualified_name(struct dwarf_names *names, Dwarf_Die *function, int language);
// An attribute of an entry, or of the declaration that it completes; NULL when absent.
Dwarf_Attribute *die_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *found);
// The same for a string; "" when absent.
const char *die_text(Dwarf_Die *die, unsigned attribute);
