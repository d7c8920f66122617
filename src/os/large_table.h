// Memory for a table that may have millions of items.
#pragma once

#include "base/memory.h"

// Zeroed, and released by `free`. Pages that stay untouched cost nothing.
void *table_alloc(size_t count, size_t size) __attribute__((returns_nonnull));

// For tables that are made again and again, where fresh pages cost more than the work. table_retire
// frees any block, but keeps the latest few large ones for table_reuse, which does not zero them.
void *table_reuse(size_t count, size_t size) __attribute__((returns_nonnull));
void table_retire(void *table);
// For that many rounds of table_reuse, another thread then readies the tables of the next round.
void table_prepare_spares(size_t rounds);
