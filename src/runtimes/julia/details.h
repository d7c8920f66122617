// Which part of compiling, allocating or loading a frame of Julia's stands for.
#pragma once

#include "runtimes/runtime.h"

struct finer_cause julia_finer_cause(const struct frame_identity *frame);
