// What the rules work on: each sample's cost, sorted into kinds and charged to the user's line.
#pragma once

#include "findings/costs.h"
#include "findings/explain.h"
#include "query/selection.h"
#include "runtimes/traits.h"

// A line of the user's. Place 0 stands for none.
struct place {
    uint32_t function, line;
    uint32_t routine; // the first place of the same function, whatever its specialization
};

// What holds at the end of a stack.
struct stack_facts {
    uint32_t place;          // the innermost
    uint32_t entry;          // the outermost place of the task or thread itself, or 0
    uint32_t constructed_at; // the place that called `place`, if that seems a default constructor
    uint16_t traits;         // of the frames below `place`
    bool is_spawned, is_forked; // it has a FRAME_SPAWNED; a frame with TRAIT_FORKS
};

// A sample that passed the filters.
struct charge {
    int64_t value;
    uint32_t sample, place;
    uint32_t thread; // numbered from 0; the samples of a process that have no thread count as one
    enum cost cost;
    bool is_claimed; // a diagnosis has told of it, so no later rule does
};

// One metric's charges.
struct ledger {
    int metric; // -1 when the profile lacks it
    const char *name;
    int64_t total;
    VEC(struct charge) charges;
};

struct thread_facts {
    uint32_t process; // numbered from 0
    uint32_t label_set;
    bool is_main;
};

struct inquiry {
    const struct profile *profile;
    struct query query; // borrows from the caller's
    const struct explain_options *options;
    struct explanation *explanation;
    const char *code; // of the rule at work

    struct mine mine;
    VEC(struct place) places;
    uint32_t *place_of_location, *outermost_of_location; // its innermost and outermost, or 0
    struct stack_facts *stacks;
    VEC(struct thread_facts) threads;
    uint32_t *thread_of_set;
    size_t process_count;
    bool has_categories;
    double straggling_ns;     // what the peers of a slow process spend on waiting for it
    bool *allocation_is_told; // by place: a root cause has claimed it, with its collections
    struct ledger cpu, wall, tasks, stalls, allocated;
};

// Call inquiry_deinit even after a failure.
bool inquiry_init(struct inquiry *inquiry, const struct profile *profile, const struct query *query,
                  struct error *error);
void inquiry_deinit(struct inquiry *inquiry);

static inline uint32_t charge_stack(const struct inquiry *inquiry, const struct charge *charge)
{
    return inquiry->profile->samples.items[charge->sample].stack;
}

static inline struct stack_facts charge_facts(const struct inquiry *inquiry,
                                              const struct charge *charge)
{
    return inquiry->stacks[charge_stack(inquiry, charge)];
}

static inline uint32_t charge_process(const struct inquiry *inquiry, const struct charge *charge)
{
    return inquiry->threads.items[charge->thread].process;
}

// Whether it is unclaimed, and one of `costs`.
static inline bool charge_is(const struct charge *charge, unsigned costs)
{
    return !charge->is_claimed && charge->cost & costs;
}

static inline uint32_t routine_of(const struct inquiry *inquiry, uint32_t place)
{
    return inquiry->places.items[place].routine;
}

// The text of a charge's label, or 0.
str_id charge_label(const struct inquiry *inquiry, const struct charge *charge, const char *key);
// The name of a place's function, and its source file. Both may be "".
const char *place_function(const struct inquiry *inquiry, uint32_t place);
const char *place_file(const struct inquiry *inquiry, uint32_t place);
