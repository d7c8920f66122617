// A key names a frame in a link. It is made of what the frame shows, so it outlasts the profile,
// and where its own frame is gone it leads to the nearest: the function after an edit has moved it,
// one of its lines or specializations, or its file.
#pragma once

#include "query/rows.h"

struct frame_key {
    uint32_t name, file; // hashes. A frame that is a file has no name
    uint32_t start_line;
    uint32_t rest; // a hash of all else that tells frames apart
};

struct key_text {
    char text[48];
};

// One for each frame, and all different. The caller frees them.
struct frame_key *frame_keys_compute(const struct selection *selection);
struct frame_key frame_key_of_function(const struct profile *profile, uint32_t function);
struct key_text frame_key_text(struct frame_key key);

static inline uint64_t frame_key_hash(struct frame_key key)
{
    return hash_mix((uint64_t)key.name << 32 | key.file, (uint64_t)key.start_line << 32 | key.rest);
}

// The frame with that key, or 0. The nearest is one of `rows`, the costliest where several are.
uint32_t frame_key_find(const struct selection *selection, const struct frame_key *keys,
                        const row_vec *rows, const char *text);
