// Runs other programs, and work that must stay apart from this process.
#pragma once

#include "base/buffer.h"

struct spawn_request {
    char *const *command; // ends with NULL; its first word is sought on PATH
    struct bytes input;
    bool keep_errors;   // its standard error joins its output, and is else discarded
    int64_t timeout_ns; // after which it is asked to end, and a little later killed
};

struct spawn_outcome {
    int status; // the exit code, or 128 + N for signal N
    bool timed_out;
};

// Runs a program to its end, and appends what it printed to `output`. Fails with `errno` set when
// it cannot start.
bool spawn_and_wait(const struct spawn_request *request, buffer *output,
                    struct spawn_outcome *outcome);

// Calls `start` where neither this process's children nor its terminal can notice it. What `start`
// sets going lasts until the returned descriptor closes. Only during the call can it write to the
// standard error. Returns -1 if it fails, with `errno` at 0, or if it could not be called. Call
// this before any thread starts.
int spawn_detached(bool (*start)(void *), void *argument);
