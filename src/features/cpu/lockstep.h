// Warns of a program that may keep step with the samples. It is for an engine whose samples come
// at the kernel's tick, which is a round interval and cannot be varied.
#pragma once

#include "record/feature.h"

struct feature *lockstep_feature_create(void);
