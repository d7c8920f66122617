// Learns which sampled objects each collection keeps. It reads their marks, between the collector's
// marking and its sweep, so it keeps nothing alive and adds no finalizer.
#pragma once

#include "heap/heap.h"

// `callbacks` is Julia's list of the functions to call after a collection.
void survivors_start(uint64_t callbacks);
// False when deaths cannot be seen.
bool survivors_are_seen(void);
// `object` has a header. One that is not pooled has a block of malloc's to itself.
void survivors_watch(uint64_t id, uint64_t object, bool is_pooled);
// In a forked child, and when a recording ends.
void survivors_forget(void);
