// Sorting in linear time, for arrays too long for qsort.
#pragma once

#include "base/vec.h"

// Orders the items by their upper 32 bits, and keeps the order of those that tie.
void sort_by_upper_half(u64_vec *items);
