// Adds up heap samples: what each site allocated, what it held at the end, and what it held when
// all processes together held most. Its memory follows the sites and the live sampled blocks.
// Only the builder's thread uses it.
#pragma once

#include "profile/profile.h"

struct heap_ledger;

// An estimate: what one sample stands for.
struct heap_amount {
    double objects;
    int64_t bytes;
};

struct heap_entry {
    uint32_t pid;
    uint64_t id;
    int64_t time_ns; // from the profile's start, like all times here
    uint32_t stack, label_set;
    struct heap_amount amount;
    bool is_held;                 // until it is freed
    bool awaits_type;             // so it is not yet counted
    bool is_collected, is_pooled; // as in enum heap_flag
    bool is_for_code;             // the runtime's compiler made it
    uint64_t address;
};

// Only a garbage collector's objects are ever in the last three.
enum block_state {
    BLOCK_FREED,
    BLOCK_HELD,
    BLOCK_NEWEST,  // its process's latest sample, and so taken to be in use
    BLOCK_YOUNG,   // no collection or search has judged it
    BLOCK_DROPPED, // unreachable, and not yet swept
};

static inline bool block_counts(enum block_state state)
{
    return state == BLOCK_HELD || state == BLOCK_NEWEST;
}

struct heap_block {
    uint64_t address;
    int64_t bytes, time_ns;
    enum block_state state;
    bool is_collected;
};

// For one who accounts for the processes' memory. Each function may be NULL.
struct heap_observer {
    void *context;
    void (*allocated)(void *context, const struct heap_entry *entry);
    // A block that was allocated at that time has ceased to be BLOCK_YOUNG.
    void (*judged)(void *context, uint32_t pid, int64_t time_ns, int64_t bytes, bool is_kept);
};

// `tested_size` is what the chance of sampling it depended on.
struct heap_amount heap_unbias(uint64_t size, uint64_t tested_size, uint64_t interval);

// Adds the heap's metrics to the profile.
struct heap_ledger *heap_ledger_create(struct profile *profile);
void heap_ledger_destroy(struct heap_ledger *ledger);
void heap_ledger_observe(struct heap_ledger *ledger, struct heap_observer observer);

// `process_labels` are for the process's curve of live bytes.
void heap_ledger_allocate(struct heap_ledger *ledger, const struct heap_entry *entry,
                          uint32_t process_labels);
// An unknown id is ignored, here and in a free. `size` is the object's, or 0 for the block's.
void heap_ledger_set_type(struct heap_ledger *ledger, uint32_t pid, uint64_t id, const char *type,
                          uint64_t size);
void heap_ledger_free(struct heap_ledger *ledger, uint32_t pid, uint64_t id, int64_t time_ns);
// The collector's objects up to `last_id` that have not been freed have survived.
void heap_ledger_end_collection(struct heap_ledger *ledger, uint32_t pid, uint64_t last_id,
                                int64_t time_ns);
// What a search of the process found: that an object is reachable, or that it is not.
void heap_ledger_set_holder(struct heap_ledger *ledger, uint32_t pid, uint64_t id,
                            const char *holder, int64_t time_ns);
void heap_ledger_drop(struct heap_ledger *ledger, uint32_t pid, uint64_t id, int64_t time_ns);
// Visits a process's blocks, which must not change meanwhile. Start with `*position` at 0.
bool heap_ledger_next_block(const struct heap_ledger *ledger, uint32_t pid, size_t *position,
                            struct heap_block *found);
// What the process still holds stays in use, and counts towards no later peak.
void heap_ledger_end_process(struct heap_ledger *ledger, uint32_t pid, int64_t time_ns);

// Brings the profile's in-use and peak values, and its curves, up to date.
void heap_ledger_settle(struct heap_ledger *ledger);
