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
    bool is_held;     // until it is freed
    bool awaits_type; // so it is not yet counted
};

// `tested_size` is what the chance of sampling it depended on.
struct heap_amount heap_unbias(uint64_t size, uint64_t tested_size, uint64_t interval);

// Adds the heap's metrics to the profile.
struct heap_ledger *heap_ledger_create(struct profile *profile);
void heap_ledger_destroy(struct heap_ledger *ledger);

// `process_labels` are for the process's curve of live bytes.
void heap_ledger_allocate(struct heap_ledger *ledger, const struct heap_entry *entry,
                          uint32_t process_labels);
// An unknown id is ignored, here and in a free. `size` is the object's, or 0 for the block's.
void heap_ledger_set_type(struct heap_ledger *ledger, uint32_t pid, uint64_t id, const char *type,
                          uint64_t size);
void heap_ledger_free(struct heap_ledger *ledger, uint32_t pid, uint64_t id, int64_t time_ns);
void heap_ledger_note_resident(struct heap_ledger *ledger, uint32_t pid, uint32_t process_labels,
                               int64_t time_ns, int64_t bytes);
// What the process still holds stays in use, and counts towards no later peak.
void heap_ledger_end_process(struct heap_ledger *ledger, uint32_t pid, int64_t time_ns);

// Brings the profile's in-use and peak values, and its curves, up to date.
void heap_ledger_settle(struct heap_ledger *ledger);
