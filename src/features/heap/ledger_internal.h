// The ledger's insides, for ledger.c and survival.c.
#pragma once

#include "features/heap/curve.h"
#include "features/heap/ledger.h"

// A stack with a label set, and what was allocated there.
struct allocation_site {
    uint32_t stack, label_set;
    uint32_t sample_plus_one; // a site that never holds anything gets no sample
    double allocated_objects;
    struct heap_amount live, left_behind; // the second, by processes that have ended
    // Until the site changes again, `live` itself is what it held at the latest peak.
    int64_t peak_bytes;
    uint64_t peak_serial;

    // What became of its collected objects: see survival_infer_fates.
    uint32_t kept, died;
    uint32_t named, holder_lead; // how many got a holder, and by how many `usual_holder` leads
    str_id usual_holder;
};

// A sampled allocation that has not been freed, or whose type is still to come.
struct block {
    uint64_t address;
    uint32_t site, site_without_holder;
    enum block_state state;
    bool is_collected, is_for_code, awaits_type;
    bool is_booked; // in the metric of growth
    struct heap_amount amount;
    int64_t time_ns;
    // Whether it was part of that peak. Of each later one, it is if it counts as held.
    bool was_in_peak;
    uint64_t peak_serial;
};

// One process. It goes when the process ends, so a reused pid starts afresh.
struct process_heap {
    uint32_t pid;
    struct u64_map blocks; // id → index
    u64_vec young;         // ids, of which some may since have been judged
    uint64_t newest;       // an id
    int64_t live_bytes;
    struct byte_curve live;
};

struct heap_ledger {
    struct profile *profile;
    uint32_t alloc_objects, alloc_space, inuse_objects, inuse_space, peak_space, growth_space;
    VEC(struct allocation_site) sites;
    struct u64_map site_index;
    VEC(struct block) blocks;
    u32_vec spare_blocks;
    struct u64_map processes; // by pid
    int64_t live_bytes, peak_bytes;
    uint64_t peak_serial; // counts the times that the peak rose
    struct heap_observer observer;
};

// NULL when unknown. `process` may be NULL.
struct block *ledger_find_block(struct heap_ledger *ledger, struct process_heap *process,
                                uint64_t id);
void ledger_set_state(struct heap_ledger *ledger, struct process_heap *process, struct block *block,
                      enum block_state state, int64_t time_ns);
// Moves the block, with its part in the peak, to the site that has this label as well.
void ledger_add_label(struct heap_ledger *ledger, struct block *block, const char *key,
                      str_id text);

// In survival.c.
void survival_admit(struct heap_ledger *ledger, struct process_heap *process, uint64_t id,
                    int64_t time_ns);
void survival_note_death(struct heap_ledger *ledger, struct process_heap *process,
                         struct block *block);
void survival_infer_fates(struct heap_ledger *ledger, struct process_heap *process,
                          int64_t time_ns);
