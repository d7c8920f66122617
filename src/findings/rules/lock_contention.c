// Waiting for a lock that another thread or task holds. CPU time shows only the spinning and the
// kernel's part of that.
#include "findings/hotspots.h"

enum {
    LEAST_PERCENT = 15,
    // Time in which nothing was to be done anyway. Waiting for a CPU is not such time: on a busy
    // machine it stretches the waits for a lock, and must stretch their whole too.
    UNINVOLVED = COST_JOIN | COST_PUT | COST_TAKE | COST_CONDITION,
};

static bool tell(struct inquiry *inquiry, const struct ledger *ledger, const char *whole,
                 const char *verb)
{
    int64_t total_ns = ledger->total - ledger_sum(ledger, UNINVOLVED);
    AUTO_FREE int64_t *costs = costs_by_place(inquiry, ledger, COST_LOCK);
    AUTO_VEC hotspot_vec hotspots = hotspots_find(inquiry, costs, total_ns, LEAST_PERCENT);
    vec_for_each (hotspot, &hotspots)
        conclude(inquiry,
                 (struct verdict){
                     .place = hotspot->place,
                     .value = hotspot->value,
                     .total = total_ns,
                     .whole = whole,
                     .advice = "Do the slow work outside the lock, or let each thread keep its own "
                               "result and combine them at the end. For a counter, use an atomic.",
                     .evidence.metric = ledger->name },
                 "%s for %s here, over a lock that another one holds.", verb,
                 TIME_TEXT(hotspot->value));
    return hotspots.len;
}

static void apply(struct inquiry *inquiry)
{
    if (!tell(inquiry, &inquiry->tasks, "the tasks' time", "Tasks wait") &&
        !tell(inquiry, &inquiry->wall, "the threads' time", "Threads wait"))
        tell(inquiry, &inquiry->cpu, WHOLE_CPU, "Threads spin or call the kernel");
}

const struct rule lock_contention_rule = { "lock-contention", NEEDS_CPU, apply };
