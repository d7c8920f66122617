// What the main thread of a parallel program does while its other threads have no work.
#include "findings/hotspots.h"
#include "findings/spells.h"
#include "findings/team.h"

enum {
    LEAST_PERCENT = 15,
    LEAST_SHARED_PERCENT = 5, // of the longest path, for the program to count as parallel
};

// On a busy machine a thread with work may go this long without a CPU.
#define LONGEST_TURN_NS (40 * NS_PER_MS)

typedef VEC(struct period) period_vec;

// When other threads were working, in order.
static period_vec find_company(const struct inquiry *inquiry, const struct team *team,
                               const spell_vec *spells)
{
    period_vec periods = { 0 };
    int64_t gap_ns = team->joins ? 0 : LONGEST_TURN_NS;
    vec_for_each (spell, spells) {
        const struct charge *charge = spell->charge;
        if (!(charge->cost & COSTS_OF_WORK) || inquiry->threads.items[charge->thread].is_main ||
            charge_process(inquiry, charge) != team->process)
            continue;
        if (!periods.len || spell->from_ns > vec_last(&periods).to_ns + gap_ns)
            vec_push(&periods, (struct period){ 0 });
        period_widen(&vec_last(&periods), spell);
    }
    return periods;
}

// The innermost line of the user's that is not part of the parallel work too.
static uint32_t serial_place(const struct inquiry *inquiry, const bool *runs_in_parallel,
                             const struct charge *charge)
{
    const struct stack *stacks = inquiry->profile->stacks.items;
    uint32_t place = charge->place;
    for (uint32_t at = charge_stack(inquiry, charge); at; at = stacks[at].parent) {
        uint32_t location = stacks[at].location;
        uint32_t candidates[] = { inquiry->place_of_location[location],
                                  inquiry->outermost_of_location[location] };
        for (size_t i = 0; i < ARRAY_LEN(candidates) && candidates[i]; i++)
            if (!runs_in_parallel[place = candidates[i]])
                return place;
    }
    return place;
}

// By place.
static bool *find_parallel_code(const struct inquiry *inquiry, const struct team *team)
{
    bool *runs_in_parallel = xcalloc(inquiry->places.len, 1);
    vec_for_each (charge, &inquiry->cpu.charges) {
        if (!team->is_shared[charge - inquiry->cpu.charges.items])
            continue;
        uint32_t location = inquiry->profile->stacks.items[charge_stack(inquiry, charge)].location;
        runs_in_parallel[charge->place] = true;
        runs_in_parallel[inquiry->outermost_of_location[location]] = true;
    }
    return runs_in_parallel;
}

static void apply(struct inquiry *inquiry)
{
    AUTO_TEAM struct team team = team_find(inquiry);
    int64_t width =
        MIN((int64_t)team.size, profile_tally(inquiry->profile, TALLY_CPUS) ?: INT64_MAX);
    if (width < 2 || value_percent(team.shared_ns, team.path_ns) < LEAST_SHARED_PERCENT)
        return;
    AUTO_VEC spell_vec spells = spells_of(inquiry, &inquiry->cpu);
    AUTO_VEC period_vec company = find_company(inquiry, &team, &spells);
    AUTO_FREE bool *runs_in_parallel = find_parallel_code(inquiry, &team);
    AUTO_FREE int64_t *costs = xcalloc(inquiry->places.len, sizeof *costs);
    AUTO_FREE struct period *stretches = xcalloc(company.len + 1, sizeof *stretches);
    struct period longest = { 0 };
    int64_t serial_ns = 0;
    vec_for_each (spell, &spells) {
        const struct charge *charge = spell->charge;
        size_t before = vec_count_up_to(&company, from_ns, spell->from_ns);
        if (!charge_is(charge, COSTS_OF_WORK) || !charge->place ||
            charge_process(inquiry, charge) != team.process ||
            team.is_shared[charge - inquiry->cpu.charges.items] ||
            (before && company.items[before - 1].to_ns > spell->from_ns))
            continue;
        serial_ns += spell->value;
        costs[serial_place(inquiry, runs_in_parallel, charge)] += spell->value;
        period_widen(&stretches[before], spell);
        if (period_length(stretches[before]) > period_length(longest))
            longest = stretches[before];
    }
    int64_t saving_ns = serial_ns - serial_ns / width;
    if (!stands_out(saving_ns, team.path_ns, LEAST_PERCENT))
        return;
    conclude(
        inquiry,
        (struct verdict){ .place = costliest_place(inquiry, costs),
                          .value = saving_ns,
                          .total = team.path_ns,
                          .whole = WHOLE_RUN,
                          .advice = "Share this work out among the threads too, or shorten it.",
                          .evidence = { EVIDENCE_TIME_RANGE, METRIC_CPU, LABEL_THREAD,
                                        longest.from_ns, longest.to_ns } },
        "One thread works alone for %s, while the others have nothing to do. Spread over %d "
        "threads, that would at best save %s.",
        TIME_TEXT(serial_ns), (int)width, TIME_TEXT(saving_ns));
}

const struct rule serial_section_rule = { "serial-section", NEEDS_TIMELINE, apply };
