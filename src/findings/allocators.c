#include "findings/allocators.h"

// A line's part follows the bytes that it allocates. Without a heap profile, those show as time in
// the allocator, and as the collections that it sets off.
static int64_t *weigh_places(const struct inquiry *inquiry)
{
    if (inquiry->allocated.total)
        return costs_by_place(inquiry, &inquiry->allocated, ALL_COSTS & ~COST_COMPILATION);
    int64_t *weights = xcalloc(inquiry->places.len, sizeof *weights);
    vec_for_each (charge, &inquiry->cpu.charges)
        if (charge->cost == COST_ALLOCATION ||
            (charge->cost == COST_COLLECTION &&
             charge_facts(inquiry, charge).traits & TRAIT_ALLOCATES))
            weights[charge->place] += charge->value;
    return weights;
}

int64_t *collection_by_place(const struct inquiry *inquiry)
{
    int64_t *parts = weigh_places(inquiry);
    double all_weights = 0, collecting_ns = 0;
    for (size_t place = 0; place < inquiry->places.len; place++)
        all_weights += (double)parts[place];
    // Of the collector's own threads, a part serves the compiler and forced collections.
    double for_allocations = 0, for_others = 0;
    vec_for_each (charge, &inquiry->cpu.charges) {
        bool is_ours = charge->cost == COST_COLLECTION;
        if (!is_ours && !(charge_facts(inquiry, charge).traits & TRAIT_COLLECTS))
            continue;
        collecting_ns += is_ours ? (double)charge->value : 0;
        if (charge->place || !is_ours)
            *(is_ours ? &for_allocations : &for_others) += (double)charge->value;
    }
    if (for_others > 0)
        collecting_ns = for_allocations + (collecting_ns - for_allocations) * for_allocations /
                                              (for_allocations + for_others);
    for (size_t place = 0; place < inquiry->places.len; place++)
        parts[place] =
            parts[place] ? (int64_t)(collecting_ns * (double)parts[place] / all_weights) : 0;
    return parts;
}
