#include "findings/hotspots.h"

enum {
    MOST_HOTSPOTS = 3
};

int64_t *costs_by_place(const struct inquiry *inquiry, const struct ledger *ledger, unsigned costs)
{
    int64_t *by_place = xcalloc(inquiry->places.len, sizeof *by_place);
    vec_for_each (charge, &ledger->charges)
        by_place[charge->place] += charge_is(charge, costs) ? charge->value : 0;
    return by_place;
}

int64_t *sums_by_routine(const struct inquiry *inquiry, const int64_t *by_place)
{
    int64_t *sums = xcalloc(inquiry->places.len, sizeof *sums);
    for (uint32_t place = 1; place < inquiry->places.len; place++)
        sums[routine_of(inquiry, place)] += by_place[place];
    return sums;
}

int64_t ledger_sum(const struct ledger *ledger, unsigned costs)
{
    int64_t sum = 0;
    vec_for_each (charge, &ledger->charges)
        sum += charge_is(charge, costs) ? charge->value : 0;
    return sum;
}

uint32_t costliest_line(const struct inquiry *inquiry, const int64_t *by_place, uint32_t routine)
{
    uint32_t best = 0;
    for (uint32_t place = 1; place < inquiry->places.len; place++) {
        if (by_place[place] <= 0 || (routine && routine_of(inquiry, place) != routine))
            continue;
        int by_line = routine ? COMPARE(inquiry->places.items[place].line > 0,
                                        inquiry->places.items[best].line > 0)
                              : 0;
        if (!best || (by_line ?: COMPARE(by_place[place], by_place[best])) > 0)
            best = place;
    }
    return best;
}

uint32_t costliest_place(const struct inquiry *inquiry, const int64_t *by_place)
{
    return costliest_line(inquiry, by_place, 0);
}

hotspot_vec hotspots_find(const struct inquiry *inquiry, const int64_t *by_place, int64_t total,
                          int percent)
{
    hotspot_vec hotspots = { 0 };
    AUTO_FREE int64_t *sums = sums_by_routine(inquiry, by_place);
    int64_t all = 0;
    for (size_t place = 1; place < inquiry->places.len; place++)
        all += by_place[place];
    while (stands_out(all, total, percent) && hotspots.len < MOST_HOTSPOTS) {
        uint32_t routine = costliest_place(inquiry, sums);
        if (hotspots.len ? !stands_out(sums[routine], total, percent / 2)
                         : !stands_out(2 * sums[routine], total, percent / 2))
            break;
        vec_push(&hotspots,
                 (struct hotspot){ costliest_line(inquiry, by_place, routine), sums[routine] });
        sums[routine] = 0;
    }
    return hotspots;
}

bool is_in_package(const struct inquiry *inquiry, const struct ledger *ledger, uint32_t place,
                   unsigned costs)
{
    int64_t lead = 0;
    vec_for_each (charge, &ledger->charges)
        if (charge_is(charge, costs) &&
            routine_of(inquiry, charge->place) == routine_of(inquiry, place))
            lead += charge_facts(inquiry, charge).traits & TRAIT_IN_PACKAGE ? charge->value
                                                                            : -charge->value;
    return lead > 0;
}

static void claim(struct inquiry *inquiry, bool everywhere, uint32_t routine, unsigned costs)
{
    struct ledger *ledgers[] = { &inquiry->cpu, &inquiry->wall, &inquiry->tasks };
    for (size_t i = 0; i < ARRAY_LEN(ledgers); i++)
        vec_for_each (charge, &ledgers[i]->charges)
            charge->is_claimed |= charge->cost & costs &&
                                  (everywhere || routine_of(inquiry, charge->place) == routine);
}

void claim_routine(struct inquiry *inquiry, uint32_t place, unsigned costs)
{
    claim(inquiry, false, routine_of(inquiry, place), costs);
}

void claim_everywhere(struct inquiry *inquiry, unsigned costs)
{
    claim(inquiry, true, 0, costs);
}

void poll_add(struct poll *poll, str_id name, int64_t amount)
{
    poll->total += amount;
    if (!name)
        return;
    int64_t votes = (int64_t)(*u64_map_slot(&poll->votes, name) += (uint64_t)amount);
    if (votes > poll->winning) {
        poll->winning = votes;
        poll->winner = name;
    }
}

void poll_deinit(struct poll *poll)
{
    u64_map_deinit(&poll->votes);
}

struct poll poll_label(const struct inquiry *inquiry, const struct ledger *ledger, uint32_t place,
                       unsigned costs, const char *key)
{
    struct poll poll = { 0 };
    vec_for_each (charge, &ledger->charges)
        if (charge_is(charge, costs) &&
            routine_of(inquiry, charge->place) == routine_of(inquiry, place))
            poll_add(&poll, charge_label(inquiry, charge, key), charge->value);
    return poll;
}
