// Reads and merges many files on all cores. The result is the same on any number of them, and
// memory follows the result, not the count of files.
//
// The threads have ended when it returns. The caller owns the result.
#pragma once

#include "profile/profile.h"

struct input_file {
    const char *path;
    bool optional; // when it cannot be read, it is named in a warning and the others are used
    const struct stack_unwinder *unwinder; // may be NULL
};

// `count` is at least 1. Fails when no file can be read, or when two cannot be merged.
struct profile *format_read_many(const struct input_file *files, size_t count, struct error *error);
