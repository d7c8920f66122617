// Julia's part in `auger explain`: the members of `struct runtime` that serve runtimes/traits.h.
#pragma once

#include "runtimes/runtime.h"

unsigned julia_traits(const struct frame_identity *frame);
const char *julia_pool(const struct frame_identity *frame);
const char *julia_advice(const char *file, const char *topic);
