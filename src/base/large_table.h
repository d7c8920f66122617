// Memory for a table that may have millions of items.
#pragma once

#include "base/memory.h"

// Zeroed, and released by `free`. Pages that stay untouched cost nothing.
void *table_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
