// Names the code that a JIT announces through Intel's JIT profiling API.
#pragma once

#include "record/feature.h"

struct feature *announced_code_create(void);
