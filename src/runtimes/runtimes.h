// What Auger knows about language runtimes. Each is one file behind one table of functions.
#pragma once

#include "profile/profile.h"

// Appends "NAME=VALUE" settings that make runtimes publish their JIT code.
void runtimes_environment(string_vec *settings);

// Works out what a stack was doing. It remembers each stack of its profile.
struct categorizer;
struct categorizer *categorizer_create(struct profile *profile);
void categorizer_destroy(struct categorizer *categorizer);
// One of the CATEGORY_ values for a running thread.
str_id categorizer_category(struct categorizer *categorizer, uint32_t stack);
