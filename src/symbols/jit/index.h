// Which JIT code lay at which addresses, and when. `{0}` is an empty index.
#pragma once

#include "base/hash.h"
#include "base/vec.h"

// Larger ranges are refused.
#define JIT_MAX_RANGE (UINT64_C(256) << 20)

struct jit_range {
    uint64_t start, limit;
    int64_t from_ns, until_ns;
    struct jit_code *code;
};

struct jit_index {
    VEC(struct jit_range) ranges;
    VEC(struct jit_link {
        uint32_t range;
        uint32_t next;
    }) links;             // `next` counts from 1
    struct u64_map pages; // to their newest link, from 1
};

void jit_index_add(struct jit_index *index, uint64_t start, uint64_t size, int64_t from_ns,
                   struct jit_code *code);
// The last to arrive by `time_ns`. JITs announce some code only after it ran, so failing that,
// the first to arrive later. Valid until the next addition.
struct jit_range *jit_index_find(const struct jit_index *index, uint64_t address, int64_t time_ns);
void jit_index_copy(struct jit_index *into, const struct jit_index *from);
void jit_index_deinit(struct jit_index *index);
