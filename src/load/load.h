// Turns PROFILE operands into one merged profile whose addresses have names.
//
// This is where the viewing commands start. The caller owns the result.
#pragma once

#include "profile/profile.h"

// Where to find files that moved since the profile was taken. `{0}` looks where they were.
struct load_options {
    const char *binary;      // the main program
    const char *symbol_path; // folders, separated by colons
};

// An operand is a file in any known format, a folder of them, or "-". With no operand this reads
// DEFAULT_PROFILE_PATH. `options` may be NULL. It prints nothing: what the user should know, such
// as a damaged file in a folder, is among the result's findings.
struct profile *profile_load(char *const *operands, size_t count,
                             const struct load_options *options, struct error *error);

// Adds an operand for each repeated run in a folder: its files, and its folders of ranks. Any other
// operand is one run.
bool profile_list_runs(const char *operand, string_vec *runs, struct error *error);
