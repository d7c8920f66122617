// Finds the user's source files that have another name on the new side of a comparison.
#pragma once

#include "query/matching.h"

struct renames {
    struct strtab texts;
    struct u64_map new_of_old; // between ids of `texts`
};

// A file that only the old side has was renamed to the one, among those that only the new side has,
// with which it shares the most names of functions.
struct renames renames_find(const diff_run_vec *runs, struct match_options options);
void renames_deinit(struct renames *renames);

// What the new side calls an old file. Both names are without folders.
const char *renames_apply(const struct renames *renames, const char *old_name);
