// Finds the file on this machine that a profile's mapping stands for.
#pragma once

#include "profile/profile.h"
#include "symbols/elf/debug_file.h"
#include "symbols/module.h"

// Tries the search path, the mapping's own, and then debug files. NULL, with the reason, unless a
// file is there that fits the mapping. The caller destroys the module.
struct module *binary_for_mapping(const struct profile *profile, const struct mapping *mapping,
                                  struct search_path search, struct error *error);
// False, with the reason, when the build id or the layout shows that it is another file.
bool binary_fits_mapping(const struct module *module, const struct profile *profile,
                         const struct mapping *mapping, struct error *error);
// The mapping's addresses minus the module's.
uint64_t binary_bias(const struct module *module, const struct mapping *mapping);
