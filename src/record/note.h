// A note is a message from the tracker's thread to the builder's: a function to call there, with a
// copy of its data and of a stack. So the builder never reads the tracker's tables.
#pragma once

#include "base/memory.h"
#include "unwind/sample_labels.h"
#include "unwind/spawner_link.h"

struct builder;
struct site;

// Whose work something is. The strings are interned by the tracker, and NULL when absent.
struct owner {
    uint32_t pid, tid; // `tid` is 0 for a whole process
    const char *process, *thread, *rank, *region;
    struct sample_labels labels; // post_note adds the trace's to those that are set here
};

struct note {
    void (*apply)(struct builder *builder, const struct note *note);
    void *context;
    struct owner owner;
    int64_t time_ns; // CLOCK_MONOTONIC
    uint32_t payload_size;
    uint32_t depth;
    bool truncated, spliced;
    bool outruns_copy; // it is truncated because the next frame lay beyond what was copied
    struct spawner_link spawner;
    // The payload follows, and then `depth` sites, the innermost first.
};

static inline size_t note_padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static inline const void *note_payload(const struct note *note)
{
    return note + 1;
}

static inline struct site *const *note_sites(const struct note *note)
{
    return (struct site *const *)((const uint8_t *)(note + 1) + note_padded(note->payload_size));
}

static inline size_t note_size(const struct note *note)
{
    return sizeof *note + note_padded(note->payload_size) + note->depth * sizeof(struct site *);
}
