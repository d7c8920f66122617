// Code without a safepoint, for which a collection and so all other threads must wait.
#include "findings/hotspots.h"
#include "findings/spells.h"

enum {
    LEAST_PERCENT = 10
};

static void apply(struct inquiry *inquiry)
{
    AUTO_VEC spell_vec running = spells_of(inquiry, &inquiry->wall);
    AUTO_VEC spell_vec stalls = spells_of(inquiry, &inquiry->stalls);
    // Several threads may be late at once, and hold the others up only once.
    int64_t stalled_ns = 0, end_ns = 0;
    vec_for_each (stall, &stalls) {
        stalled_ns += MAX(stall->to_ns - MAX(stall->from_ns, end_ns), 0);
        end_ns = MAX(end_ns, stall->to_ns);
    }
    stalled_ns = MIN(stalled_ns, inquiry->stalls.total);
    // A thread that is late because it is compiling, or has no CPU, is no fault of its line's.
    AUTO_FREE int64_t *costs =
        costs_by_place(inquiry, &inquiry->stalls, ALL_COSTS & ~COST_COMPILATION);
    for (size_t place = 1; stalled_ns && place < inquiry->places.len; place++)
        costs[place] =
            (int64_t)((double)costs[place] * (double)stalled_ns / (double)inquiry->stalls.total);
    int64_t run_ns = period_length(spells_period(&running));
    AUTO_VEC hotspot_vec hotspots = hotspots_find(inquiry, costs, run_ns, LEAST_PERCENT);
    vec_for_each (hotspot, &hotspots)
        conclude(inquiry,
                 (struct verdict){ .place = hotspot->place,
                                   .value = hotspot->value,
                                   .total = run_ns,
                                   .whole = WHOLE_RUN,
                                   .advice = "Return to the runtime now and then, or mark the "
                                             "call as safe for collections.",
                                   .evidence.metric = METRIC_GC_STALL },
                 "This code has no safepoint, so garbage collections cannot begin. The other "
                 "threads stand still for %s until it ends.",
                 TIME_TEXT(hotspot->value));
}

const struct rule gc_stall_rule = { "gc-stall", NEEDS_WALL, apply };
