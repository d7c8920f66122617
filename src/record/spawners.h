// The stacks that have started tasks or a pool's jobs. A feature links a trace to one, and the
// builder puts the trace under it, below a FRAME_SPAWNED. Until then a trace has only its own
// frames, so nothing that reads it needs to know of spawners.
//
// A feature that needs later events to tell the spawner links a promise. The tracker then holds
// back that note, and those after it, until the promise is kept.
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "unwind/walk.h"

// Lasts as long as the recording, and equal ones are the same object.
struct spawner {
    const struct spawner *parent; // of the task that this stack is of, or NULL
    uint32_t tag;                 // the builder's; starts as 0
    uint32_t depth;
    bool truncated;
    struct site *sites[]; // the innermost first
};

// The tracker's. `{0}` is an empty one.
struct spawners {
    VEC(struct spawner *) all;
    struct id_table index;
    size_t bytes;
    VEC(struct spawner_link) promises; // those that notes may still wait for
    uint32_t first_promise;
    size_t kept_promises;
};

void spawners_deinit(struct spawners *spawners);

// The trace, less its `skipped` innermost frames. NULL once spawners have used up their memory.
const struct spawner *spawners_intern(struct spawners *spawners, const struct spawner *parent,
                                      const struct trace *trace, size_t skipped);
// The same stack, with another parent.
const struct spawner *spawners_put_under(struct spawners *spawners, const struct spawner *parent,
                                         const struct spawner *spawner);

static inline struct spawner_link spawner_link_to(const struct spawner *spawner)
{
    return (struct spawner_link){ spawner ? SPAWNER_KNOWN : SPAWNER_UNKNOWN, 0, spawner };
}

// Each must be kept, in the order of making, and by the end of the recording.
struct spawner_link spawners_promise(struct spawners *spawners);
void spawners_keep_promise(struct spawners *spawners, struct spawner_link answer);
// Gives the notes their answers, up to the first that must still wait. Returns the size of those.
size_t spawners_answer_notes(struct spawners *spawners, buffer *notes);
