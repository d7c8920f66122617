// What a running process and its descendants are doing at this moment, for `auger stacks`.
#pragma once

#include "profile/profile.h"

// A profile with one sample for each thread and for each parked task, with the labels that
// vocabulary.h lists for it. Call it before any thread starts. NULL on failure.
struct profile *stacks_take(uint32_t pid, struct error *error);
