// What Auger knows about language runtimes. Each is one file behind one table of functions.
#pragma once

#include "profile/profile.h"
#include "profile/raw_function.h"

// Appends "NAME=VALUE" settings that make runtimes publish their JIT code.
void runtimes_environment(string_vec *settings);

// The names of functions that tasks start in, which have no caller. NULL past the last.
const char *runtimes_task_entry(size_t index);

// Cleans the name and file of a function that belongs to a runtime, and sets its origin.
refine_function runtimes_refine_function;

// If this binary belongs to a runtime with a JIT: how to have it publish its code. Else NULL.
const char *runtimes_naming_advice(const char *path);

// Works out what a stack was doing. It remembers each stack of its profile.
struct categorizer;
struct categorizer *categorizer_create(struct profile *profile);
void categorizer_destroy(struct categorizer *categorizer);
// One of the CATEGORY_ values for a running thread.
str_id categorizer_category(struct categorizer *categorizer, uint32_t stack);

// The category of a blocked thread: `by_system_call`, unless its stack says more.
const char *runtimes_wait_category(const struct profile *profile, uint32_t stack,
                                   const char *by_system_call, bool may_be_idle);
