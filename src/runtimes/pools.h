// The libraries whose threads work for a *master*: a thread that calls the library, takes a share
// of the work, and returns only when all of it is done.
#pragma once

#include <stdbool.h>

enum pool_kind {
    POOL_NONE,
    POOL_OF_CALLBACKS, // runs the program's functions, for the thread that created the worker
    POOL_OF_ROUTINES,  // runs its own functions, for any thread
};

// These take a file's name, without its folder.
enum pool_kind runtimes_pool_kind(const char *library);
bool runtimes_is_system_library(const char *library);
