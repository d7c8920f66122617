// Many small allocations that never move and are freed together. `{0}` is an empty arena.
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *blocks;
    uint8_t *next;
    size_t left;
};

// Uninitialised, and aligned to 8 bytes.
void *arena_alloc(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t size);
// Adds the terminating NUL.
char *arena_text(struct arena *arena, const char *text, size_t length);
void arena_deinit(struct arena *arena);
