// Finds loops that wait for another thread, by the instruction in them that pauses the CPU.
#include "arch/spin_step.h"
#include "base/hash.h"
#include "base/vec.h"

enum {
    NEARBY = 96, // bytes around a short loop's instruction, within which its pause is sought
    SHORT_LOOP = 24,
    LONG_LOOP = 400, // instructions
    MOST_STEPS = 6000,
};

struct step {
    uint64_t address;
    unsigned depth;
    bool has_paused;
};

struct search {
    struct code_sections sections;
    bool may_work;
    VEC(struct step) steps; // breadth first
    struct u64_map seen;
};

static void go_to(struct search *search, struct step from, uint64_t address)
{
    uint64_t *seen = u64_map_slot(&search->seen, (address << 2 >> 1) | from.has_paused);
    if (!*seen)
        vec_push(&search->steps, (struct step){ address, from.depth + 1, from.has_paused });
    *seen = true;
}

static void follow(struct search *search, struct step step)
{
    struct spin_step taken = spin_step_at(search->sections, step.address);
    if (taken.works && !search->may_work)
        return;
    step.has_paused |= taken.pauses;
    if (taken.target)
        go_to(search, step, taken.target);
    if (taken.next)
        go_to(search, step, taken.next);
}

// Whether a way leads from the instruction, over a pause, back to it.
static bool is_on_cycle(struct code_sections sections, uint64_t address, bool may_work)
{
    struct search search = { .sections = sections, .may_work = may_work };
    vec_push(&search.steps, (struct step){ .address = address });
    bool found = false;
    for (size_t i = 0; i < MIN(search.steps.len, MOST_STEPS) && !found; i++) {
        struct step step = search.steps.items[i];
        found = step.address == address && step.has_paused;
        if (step.depth < (may_work ? LONG_LOOP : SHORT_LOOP))
            follow(&search, step);
    }
    vec_free(&search.steps);
    u64_map_deinit(&search.seen);
    return found;
}

static bool has_pause(struct code_sections sections, uint64_t start, size_t size)
{
    struct bytes code = code_at(sections, start);
    return code.size && code_has_pause((struct bytes){ code.data, MIN(code.size, size) });
}

// Nearly all code has no pause near it, and is not decoded at all.
static bool has_pause_nearby(struct code_sections sections, uint64_t address)
{
    size_t before = NEARBY;
    while (before && code_at(sections, address - before).size <= before)
        before--;
    return has_pause(sections, address - before, before + NEARBY);
}

bool code_spins_at(struct code_sections sections, uint64_t address, bool may_work)
{
    if (may_work && code_polls_at(sections, address))
        return true;
    if (may_work || has_pause(sections, address - pause_size, pause_size) ||
        has_pause(sections, address, pause_size))
        return is_on_cycle(sections, address, true);
    return has_pause_nearby(sections, address) && is_on_cycle(sections, address, false);
}
