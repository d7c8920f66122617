#include "findings/spells.h"

#include "query/samples.h"

static int earlier_first(const void *left, const void *right)
{
    const struct spell *a = left, *b = right;
    return COMPARE(a->from_ns, b->from_ns) ?: COMPARE(a->charge->sample, b->charge->sample);
}

struct period tick_period(const struct profile *profile, const struct tick *tick)
{
    __int128 slot_ns = profile->timeline.slot_ns;
    __int128 from_ns = tick->slot * slot_ns, to_ns = from_ns + tick->slots * slot_ns;
    return (struct period){ (int64_t)MIN(from_ns, TIMELINE_LAST_NS),
                            (int64_t)MIN(to_ns, TIMELINE_LAST_NS) };
}

spell_vec spells_of(const struct inquiry *inquiry, const struct ledger *ledger)
{
    const struct profile *profile = inquiry->profile;
    const struct query *query = &inquiry->query;
    AUTO_FREE uint32_t *charge_plus_one = xcalloc(profile->samples.len, sizeof(uint32_t));
    for (uint32_t i = 0; i < ledger->charges.len; i++)
        charge_plus_one[ledger->charges.items[i].sample] = i + 1;
    spell_vec spells = { 0 };
    int64_t total = 0;
    vec_for_each (tick, &profile->timeline.ticks) {
        if ((int)tick->metric != ledger->metric || !charge_plus_one[tick->sample])
            continue;
        struct period period = tick_period(profile, tick);
        struct spell spell = {
            .from_ns = MAX(period.from_ns, query->from_ns),
            .to_ns = MIN(period.to_ns, query->to_ns),
            .value = query->timed ? tick_value_in_range(profile, tick, query) : tick->value,
            .charge = &ledger->charges.items[charge_plus_one[tick->sample] - 1],
        };
        // A damaged file's ticks may add up to more than their samples.
        if (spell.from_ns < spell.to_ns && spell.value > 0 &&
            spell.value <= ledger->total - total) {
            total += spell.value;
            vec_push(&spells, spell);
        }
    }
    vec_sort(&spells, earlier_first);
    return spells;
}

struct period spells_period(const spell_vec *spells)
{
    struct period period = { 0 };
    vec_for_each (spell, spells)
        period_widen(&period, spell);
    return period;
}
