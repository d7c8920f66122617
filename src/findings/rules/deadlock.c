// Tasks or threads that wait for each other. The recorder proves a cycle of tasks. For threads it
// is inferred: several never get their locks, and nothing runs that could release one.
#include "findings/hotspots.h"
#include "findings/spells.h"

#include <inttypes.h>

#define LEAST_INFERRED_NS (500 * NS_PER_MS)
#define LONGEST_GAP_NS (20 * NS_PER_MS) // between two readings of one wait
// How long before the end of its process a wait may have been seen last.
#define END_SLACK_NS (300 * NS_PER_MS)

// The waits of one process that never ended.
struct standstill {
    int64_t end_ns;      // of the process, whatever the filters
    struct period waits; // the time that they all share
    int64_t running_ns;  // within that
    uint32_t place, other_place;
    size_t count;
    bool has_sleeper; // another thread waits for something that may yet come
};

// By sample: its last unbroken stretch.
static struct period *find_last_stretches(const struct inquiry *inquiry, const spell_vec *spells)
{
    struct period *last = xcalloc(inquiry->profile->samples.len, sizeof *last);
    vec_for_each (spell, spells) {
        struct period *period = &last[spell->charge->sample];
        if (spell->from_ns > period->to_ns + LONGEST_GAP_NS)
            *period = (struct period){ 0 };
        period_widen(period, spell);
    }
    return last;
}

static void add_waiter(struct standstill *standstill, uint32_t place, struct period wait)
{
    standstill->waits =
        (struct period){ MAX(standstill->waits.from_ns, wait.from_ns), standstill->end_ns };
    if (!standstill->count++)
        standstill->place = place;
    else if (place != standstill->place)
        standstill->other_place = place;
}

// By process; the caller frees it.
static struct standstill *find_standstills(const struct inquiry *inquiry,
                                           const struct ledger *ledger, unsigned costs)
{
    struct standstill *all = xcalloc(inquiry->process_count, sizeof *all);
    AUTO_VEC spell_vec spells = spells_of(inquiry, ledger);
    AUTO_FREE struct period *last = find_last_stretches(inquiry, &spells);
    const struct profile *profile = inquiry->profile;
    vec_for_each (tick, &profile->timeline.ticks) {
        uint32_t thread = inquiry->thread_of_set[profile->samples.items[tick->sample].label_set];
        int64_t *end_ns = &all[inquiry->threads.items[thread].process].end_ns;
        if ((int)tick->metric == ledger->metric)
            *end_ns = MAX(*end_ns, tick_period(profile, tick).to_ns);
    }
    vec_for_each (charge, &ledger->charges) {
        struct standstill *standstill = &all[charge_process(inquiry, charge)];
        struct period wait = last[charge->sample];
        if (wait.to_ns < standstill->end_ns - END_SLACK_NS || period_length(wait) < LEAST_NS)
            continue;
        if (charge->cost & costs && charge->place)
            add_waiter(standstill, charge->place, wait);
        standstill->has_sleeper |= charge->cost == COST_BLOCKED;
    }
    vec_for_each (spell, &spells) {
        struct standstill *standstill = &all[charge_process(inquiry, spell->charge)];
        if (spell->from_ns >= standstill->waits.from_ns && spell->charge->cost & COSTS_OF_WORK)
            standstill->running_ns += spell->value;
    }
    return all;
}

static void tell(struct inquiry *inquiry, const struct ledger *ledger,
                 const struct standstill *standstill, const char *text)
{
    AUTO_VEC buffer other = { 0 };
    if (standstill->other_place)
        buffer_printf(&other, " Another waits in %.100s, at line %" PRIu32 ".",
                      place_function(inquiry, standstill->other_place),
                      inquiry->places.items[standstill->other_place].line);
    conclude(inquiry,
             (struct verdict){ .place = standstill->place,
                               .value = period_length(standstill->waits),
                               .total = period_length(standstill->waits),
                               .whole = "the run from then on",
                               .advice = "Take locks in the same order everywhere, and hold none "
                                         "while waiting for a task or a thread.",
                               .evidence = { EVIDENCE_TIME_RANGE, ledger->name, NULL,
                                             standstill->waits.from_ns, standstill->waits.to_ns } },
             "%s%s", text, buffer_text(&other));
    claim_routine(inquiry, standstill->place, COST_LOCK);
    claim_routine(inquiry, standstill->other_place, COST_LOCK);
}

static bool tell_of_tasks(struct inquiry *inquiry, unsigned costs)
{
    AUTO_FREE struct standstill *all = find_standstills(inquiry, &inquiry->tasks, costs);
    for (size_t i = 0; i < inquiry->process_count; i++) {
        if (all[i].count) {
            tell(inquiry, &inquiry->tasks, &all[i],
                 "Tasks wait for each other in a cycle, so this wait never ends.");
            return true;
        }
    }
    return false;
}

static void apply(struct inquiry *inquiry)
{
    if (profile_find_finding(inquiry->profile, inquiry->code) &&
        (tell_of_tasks(inquiry, COST_LOCK) || tell_of_tasks(inquiry, COST_JOIN)))
        return;
    AUTO_FREE struct standstill *all = find_standstills(inquiry, &inquiry->wall, COST_LOCK);
    for (size_t i = 0; i < inquiry->process_count; i++) {
        int64_t length_ns = period_length(all[i].waits);
        if (all[i].count >= 2 && length_ns >= LEAST_INFERRED_NS &&
            all[i].running_ns < length_ns / 50 && (all[i].other_place || !all[i].has_sleeper))
            return tell(inquiry, &inquiry->wall, &all[i],
                        "Probably a deadlock: threads were still waiting for locks at the end, and "
                        "no thread was running that could release one.");
    }
}

const struct rule deadlock_rule = { "deadlock", NEEDS_WALL, apply };
