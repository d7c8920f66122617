// Reads a profile in any known format, which it tells from the content. Bare addresses stay bare.
//
// The caller owns the result. Reads share no state, so several threads may read at once.
#pragma once

#include "profile/profile.h"

// The most that a file which is read whole may hold, once unpacked.
#define FORMAT_MAX_SIZE ((size_t)4 << 30)

// `name` is the file's path: errors and warnings start with it.
struct profile *format_read(struct bytes content, const char *name, struct error *error);
// The path "-" stands for the standard input.
struct profile *format_read_file(const char *path, struct error *error);

struct read_options {
    const struct stack_unwinder *unwinder; // for a perf.data that has copies of stacks; or NULL
    bool is_only_merged;                   // see `struct profile`
};

struct profile *format_read_file_with(const char *path, struct read_options options,
                                      struct error *error);
// What messages call the file at `path`.
const char *format_input_name(const char *path);
