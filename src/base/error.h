// A failure for the user to read. Functions that can fail return false or NULL, and fill the
// `struct error` passed as their last argument with the cause and the remedy.
#pragma once

#include "base/memory.h"

struct error {
    char message[1024];
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
// Puts "context: " before the message.
void error_add_context(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

// Both are false, so that `return error_set(...)` reports and fails in one step.
#define error_set(...)             \
    ({                             \
        error_format(__VA_ARGS__); \
        false;                     \
    })
#define error_wrap(...)                 \
    ({                                  \
        error_add_context(__VA_ARGS__); \
        false;                          \
    })
