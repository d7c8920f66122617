// Where source files may be on this machine, and which of them a server may read.
#pragma once

#include "profile/profile.h"
#include "symbols/source/sources.h"

struct source_roots {
    string_vec given; // --source-path
    const struct library_sources *libraries;
    struct source_homes installed;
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

// For those who find homes. This takes over `path`, and appends its real form if that is a folder
// that is not listed yet.
void folders_add_real(string_vec *folders, char *path);
