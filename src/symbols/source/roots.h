// Where source files may be on this machine.
#pragma once

#include "profile/profile.h"
#include "symbols/source/sources.h"

struct source_roots {
    string_vec given;        // --source-path
    string_vec julia_shares; // the share/julia folders of installations, the likeliest first
    string_vec depots;
    string_vec allowed; // real paths; the profile has no say in these
    bool restricted;
};

// `profile` may be NULL.
void source_roots_init(struct source_roots *roots, const struct profile *profile,
                       const struct source_options *options);
void source_roots_deinit(struct source_roots *roots);

// Appends the paths at which `file` may be, the likeliest first.
void source_roots_candidates(const struct source_roots *roots, const char *file, string_vec *paths);
// A descriptor for a regular file that may be read, or -1.
int source_roots_open(const struct source_roots *roots, const char *path);
