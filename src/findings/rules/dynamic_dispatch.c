// Calls whose method is chosen at run time, with the boxing of their arguments and results.
#include "findings/allocators.h"

enum {
    LEAST_PERCENT = 6,
    // A dynamic call boxes a few small values. A line that allocates for longer than this many
    // times its dispatch makes objects of its own.
    MOST_BOXING_PER_DISPATCH = 6,
    BOXING = COST_ALLOCATION | COST_RUNTIME | COST_PAGE_FAULT | COST_MAPPING,
};

static void tell(struct inquiry *inquiry, struct hotspot hotspot, int64_t dispatch_ns)
{
    AUTO_POLL struct poll callees =
        poll_label(inquiry, &inquiry->cpu, hotspot.place, COST_DISPATCH, LABEL_CALLEE);
    AUTO_VEC buffer calls = { 0 };
    if (callees.winner)
        buffer_printf(&calls, " of %.100s%s", profile_text(inquiry->profile, callees.winner),
                      value_percent(callees.winning, callees.total) < 80 ? " and others" : "");
    bool in_package = is_in_package(inquiry, &inquiry->cpu, hotspot.place, COST_DISPATCH);
    conclude(inquiry,
             (struct verdict){ .place = hotspot.place,
                               .value = hotspot.value,
                               .total = inquiry->cpu.total,
                               .topic = in_package ? "dynamic-dispatch:package" : NULL,
                               .advice = "Give the arguments of these calls concrete types." },
             "%s%s are resolved at run time, because types are not known: %s to find their "
             "methods, and %s to box, check and collect their values.",
             in_package ? "Inside a package that this line uses, calls" : "Calls",
             buffer_text(&calls), TIME_TEXT(dispatch_ns), TIME_TEXT(hotspot.value - dispatch_ns));
}

static void apply(struct inquiry *inquiry)
{
    AUTO_FREE int64_t *dispatch = costs_by_place(inquiry, &inquiry->cpu, COST_DISPATCH);
    AUTO_FREE int64_t *allocation = costs_by_place(inquiry, &inquiry->cpu, COST_ALLOCATION);
    AUTO_FREE int64_t *boxing = costs_by_place(inquiry, &inquiry->cpu, BOXING);
    AUTO_FREE int64_t *costs = collection_by_place(inquiry);
    AUTO_FREE bool *boxes = xcalloc(inquiry->places.len, 1);
    for (size_t place = 0; place < inquiry->places.len; place++) {
        boxes[place] = dispatch[place] && !inquiry->allocation_is_told[place] &&
                       MAX(allocation[place], (costs[place] + boxing[place]) / 3) <=
                           MOST_BOXING_PER_DISPATCH * dispatch[place];
        costs[place] = dispatch[place] + (boxes[place] ? costs[place] + boxing[place] : 0);
    }
    AUTO_FREE int64_t *dispatch_of_routine = sums_by_routine(inquiry, dispatch);
    AUTO_VEC hotspot_vec hotspots =
        hotspots_find(inquiry, costs, inquiry->cpu.total, LEAST_PERCENT);
    vec_for_each (hotspot, &hotspots)
        tell(inquiry, *hotspot, dispatch_of_routine[routine_of(inquiry, hotspot->place)]);
    if (!hotspots.len)
        return;
    for (size_t place = 1; place < inquiry->places.len; place++)
        inquiry->allocation_is_told[place] |= boxes[place];
    vec_for_each (charge, &inquiry->cpu.charges)
        charge->is_claimed |= boxes[charge->place] && charge->cost & (BOXING | COST_DISPATCH);
}

const struct rule dynamic_dispatch_rule = { "dynamic-dispatch", NEEDS_CPU, apply };
