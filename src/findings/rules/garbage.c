// Lines that allocate much, with the collections and page faults that follow.
#include "findings/allocators.h"

enum {
    LEAST_PERCENT = 12,
    // A collected language touches each new array's pages anew. They are the fault of the
    // allocations unless they take this many times as long.
    MOST_FAULTS_PER_ALLOCATION = 30,
    FAULTS = COST_PAGE_FAULT | COST_MAPPING,
};

static void tell_forced(struct inquiry *inquiry)
{
    AUTO_FREE int64_t *costs = costs_by_place(inquiry, &inquiry->cpu, COST_FORCED_COLLECTION);
    AUTO_VEC hotspot_vec hotspots =
        hotspots_find(inquiry, costs, inquiry->cpu.total, LEAST_PERCENT);
    vec_for_each (hotspot, &hotspots)
        conclude(inquiry,
                 (struct verdict){ .place = hotspot->place,
                                   .value = hotspot->value,
                                   .total = inquiry->cpu.total,
                                   .topic = "garbage:forced",
                                   .advice = "Leave it to the collector when to run." },
                 "This line asks for garbage collections.");
}

// Moves each function's page faults to its allocating lines.
static void add_faults(const struct inquiry *inquiry, const int64_t *collection, int64_t *costs)
{
    AUTO_FREE int64_t *by_place = costs_by_place(inquiry, &inquiry->cpu, FAULTS);
    AUTO_FREE int64_t *faults = sums_by_routine(inquiry, by_place);
    AUTO_FREE int64_t *own = sums_by_routine(inquiry, costs);
    AUTO_FREE int64_t *collected = sums_by_routine(inquiry, collection);
    for (uint32_t place = 1; place < inquiry->places.len; place++) {
        uint32_t routine = routine_of(inquiry, place);
        if (costs[place] && collected[routine] &&
            faults[routine] / MOST_FAULTS_PER_ALLOCATION <= own[routine])
            costs[place] +=
                (int64_t)((double)faults[routine] * (double)costs[place] / (double)own[routine]);
    }
}

static void describe_bytes(const struct inquiry *inquiry, uint32_t place, buffer *out)
{
    AUTO_POLL struct poll types =
        poll_label(inquiry, &inquiry->allocated, place, ALL_COSTS & ~COST_COMPILATION, LABEL_TYPE);
    if (types.total)
        buffer_printf(out, " %s", amount_format(types.total, UNIT_BYTES).text);
    if (types.winning > types.total / 2)
        buffer_printf(out, ", mostly as %.100s", profile_text(inquiry->profile, types.winner));
    buffer_add_text(out, types.total ? "" : " over and over");
}

// A free can cost more than its allocation, but it is the allocation that the user must move.
// Returns 0 for a function that only frees.
static uint32_t allocating_line(const struct inquiry *inquiry, const int64_t *costs,
                                uint32_t routine)
{
    AUTO_FREE int64_t *own = xcalloc(inquiry->places.len, sizeof *own);
    for (uint32_t place = 1; place < inquiry->places.len; place++)
        own[place] = routine_of(inquiry, place) == routine ? costs[place] : 0;
    vec_for_each (charge, &inquiry->cpu.charges)
        if (charge_is(charge, COST_ALLOCATION) &&
            charge_facts(inquiry, charge).traits & TRAIT_FREES)
            own[charge->place] -= charge->value;
    return costliest_line(inquiry, own, routine);
}

static bool package_allocates(const struct inquiry *inquiry, uint32_t place)
{
    return inquiry->allocated.total
               ? is_in_package(inquiry, &inquiry->allocated, place, ALL_COSTS & ~COST_COMPILATION)
               : is_in_package(inquiry, &inquiry->cpu, place, COST_ALLOCATION);
}

static void apply(struct inquiry *inquiry)
{
    tell_forced(inquiry);
    AUTO_FREE int64_t *allocation = costs_by_place(inquiry, &inquiry->cpu, COST_ALLOCATION);
    AUTO_FREE int64_t *collection = collection_by_place(inquiry);
    AUTO_FREE int64_t *costs = xcalloc(inquiry->places.len, sizeof *costs);
    for (size_t place = 1; place < inquiry->places.len; place++) {
        collection[place] = inquiry->allocation_is_told[place] ? 0 : collection[place];
        costs[place] = allocation[place] + collection[place];
    }
    add_faults(inquiry, collection, costs);
    AUTO_FREE int64_t *allocating = sums_by_routine(inquiry, allocation);
    AUTO_FREE int64_t *collecting = sums_by_routine(inquiry, collection);
    AUTO_VEC hotspot_vec hotspots =
        hotspots_find(inquiry, costs, inquiry->cpu.total, LEAST_PERCENT);
    vec_for_each (hotspot, &hotspots) {
        uint32_t routine = routine_of(inquiry, hotspot->place);
        int64_t faults_ns = hotspot->value - allocating[routine] - collecting[routine];
        uint32_t line = allocating_line(inquiry, costs, routine);
        AUTO_VEC buffer text = { 0 };
        bool in_package = package_allocates(inquiry, hotspot->place);
        describe_bytes(inquiry, hotspot->place, &text);
        buffer_printf(&text, ": %s in the allocator", TIME_TEXT(allocating[routine]));
        if (faults_ns)
            buffer_printf(&text, ", %s in page faults", TIME_TEXT(faults_ns));
        if (collecting[routine])
            buffer_printf(&text, ", and about %s of all collecting",
                          TIME_TEXT(collecting[routine]));
        conclude(inquiry,
                 (struct verdict){
                     .place = line ?: hotspot->place,
                     .value = hotspot->value,
                     .total = inquiry->cpu.total,
                     .topic = in_package ? "garbage:package" : NULL,
                     .advice = "Allocate once, outside the loop, and reuse the memory; reserve a "
                               "container's room in advance, or take small objects from a pool." },
                 "%s %s%s.", in_package ? "A package that this line uses" : "This code",
                 line ? "allocates" : "frees memory", buffer_text(&text));
        claim_routine(inquiry, hotspot->place, COST_ALLOCATION | (faults_ns ? FAULTS : 0));
    }
}

const struct rule garbage_rule = { "garbage", NEEDS_CPU, apply };
