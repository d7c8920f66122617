// The tracker's state of the memory feature, which memory.c and results.c share.
#pragma once

#include "features/memory/look.h"
#include "record/tracker.h"

struct memory_feature {
    struct feature feature;
    struct feature *heap;      // or NULL
    struct accounts *accounts; // the builder's

    bool was_paused; // so some blocks were never sampled
    int64_t poll_due_ns;
    struct look *round; // a reading of every large process's areas, or NULL
    int64_t round_end_ns, round_cost_ns;
    int64_t highest_total; // of the processes' resident bytes, at the start of any round
    int64_t search_end_ns, search_cost_ns, longest_search_ns;
    size_t searches; // that are under way
};

struct watched_process {
    bool is_covered;      // as in struct account_holder
    uint32_t forked_from; // likewise
    struct residency residency;
    int64_t polled_ns;        // when that was read; 0 once it has been posted
    int64_t first_highest;    // which may be from before the recording
    int64_t highest_in_round; // resident bytes

    // Of its garbage collector.
    VEC(struct runtime_library) libraries;
    struct u64_map objects;     // a sample's id to its address, doubled, plus 1 if it is pooled
    uint64_t fresh_objects;     // sampled since the last search began
    int64_t resident_at_search; // the most at the start of any
    struct look *look;          // a search, or its last look; or NULL
    bool has_had_last_look;
};

static inline struct watched_process *watched(struct memory_feature *memory,
                                              struct process *process)
{
    return process_state(process, &memory->feature, sizeof(struct watched_process));
}

// In results.c: how each result gets to the builder's thread.

void results_post_residency(struct memory_feature *memory, struct tracker *tracker,
                            struct process *process);
// These two take a look that is over.
void results_post_round(struct memory_feature *memory, struct tracker *tracker,
                        const struct look *round);
void results_post_look(struct memory_feature *memory, struct tracker *tracker,
                       struct process *process, const struct look *look);
void results_post_end(struct memory_feature *memory, struct tracker *tracker,
                      struct process *process, int64_t time_ns);
