// What the frames of a blocked thread, or of a parked task, say in Julia.
#pragma once

#include "runtimes/runtime.h"

struct waiting julia_waiting(const struct frame_identity *frame);
// Whether the function does nothing but try for a lock.
bool julia_spins_for_lock(const struct frame_identity *frame);
