// Names the bare addresses of a loaded profile, such as a heap dump, from its mapped files.
#pragma once

#include "profile/profile.h"
#include "profile/raw_function.h"

struct resolve_options {
    // --binary: stands in for the mapping with its build id or file name, else for the first one.
    const char *binary;
    // --symbol-path: folders that hold moved binaries or debug files.
    const char *const *symbol_paths;
    size_t symbol_path_count;
    // Skips files, lines and inline chains, which take most of the time on a large debug build.
    bool names_only;
    refine_function *refine; // runtimes_refine_function, or NULL
};

// Gives lines to every location that has none, unless its mapping says that it was symbolized.
// All ids stay as they are. Returns at once when there is nothing to do.
//
// A location's address is looked up as it stands, so a reader must already have subtracted 1 from
// return addresses. A location with no mapping gets the one that holds its address. Code with no
// symbol becomes `library+offset`. A missing or mismatched file becomes a warning of the profile,
// and its locations stay bare, so that they can be named later. The only failure is a `binary` that
// cannot be read.
bool resolve_profile(struct profile *profile, const struct resolve_options *options,
                     struct error *error);
