// The `describe` of this architecture's decoder.
#pragma once

#include "arch/operation.h"

struct operation x86_64_describe(struct bytes code, uint64_t address);
