#include "findings/team.h"

enum {
    FAIR_PART_DIVISOR = 10, // of the busiest thread's work
    IDLE_COSTS = COST_SPIN | COST_COMMUNICATION,
};

static bool is_on_main(const struct inquiry *inquiry, const struct charge *charge)
{
    return inquiry->threads.items[charge->thread].is_main;
}

// By stack. Where no runtime marks the shared work, it is what passes through a line at which
// another thread's own code begins.
static bool *find_shared_stacks(const struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    AUTO_FREE bool *is_entry = xcalloc(inquiry->places.len, 1);
    bool is_marked = false;
    vec_for_each (charge, &inquiry->cpu.charges) {
        struct stack_facts facts = charge_facts(inquiry, charge);
        is_entry[facts.entry] |= !is_on_main(inquiry, charge);
        is_marked |= facts.entry && (facts.is_forked || facts.is_spawned);
    }
    is_entry[0] = false;
    bool *is_shared = xcalloc(profile->stacks.len, 1);
    for (size_t id = 1; id < profile->stacks.len; id++) {
        struct stack node = profile->stacks.items[id];
        is_shared[id] = is_shared[node.parent] || inquiry->stacks[id].is_forked ||
                        inquiry->stacks[id].is_spawned ||
                        (!is_marked && is_entry[inquiry->outermost_of_location[node.location]]);
    }
    return is_shared;
}

struct load {
    int64_t alone, shared, work;
    bool is_forked;
};

static struct load *weigh_threads(const struct inquiry *inquiry, bool *is_shared)
{
    AUTO_FREE bool *stack_is_shared = find_shared_stacks(inquiry);
    struct load *loads = xcalloc(inquiry->threads.len, sizeof *loads);
    vec_for_each (charge, &inquiry->cpu.charges) {
        struct stack_facts facts = charge_facts(inquiry, charge);
        struct load *load = &loads[charge->thread];
        bool shared =
            !is_on_main(inquiry, charge) || stack_is_shared[charge_stack(inquiry, charge)];
        is_shared[charge - inquiry->cpu.charges.items] = shared;
        if (!(charge->cost & IDLE_COSTS))
            *(shared ? &load->shared : &load->alone) += charge->value;
        // A library's or a collector's threads run none of the user's code.
        if (shared && facts.entry && charge->cost & COSTS_OF_WORK) {
            load->work += charge->value;
            load->is_forked |= facts.is_forked;
        }
    }
    return loads;
}

struct team team_find(const struct inquiry *inquiry)
{
    struct team team = { .is_shared = xcalloc(inquiry->cpu.charges.len, 1) };
    AUTO_FREE struct load *loads = weigh_threads(inquiry, team.is_shared);
    AUTO_FREE struct load *most = xcalloc(inquiry->process_count, sizeof *most);
    for (size_t i = 0; i < inquiry->threads.len; i++) {
        uint32_t process = inquiry->threads.items[i].process;
        struct load *load = &most[process];
        *load = (struct load){ .alone = load->alone + loads[i].alone,
                               .shared = MAX(load->shared, loads[i].shared),
                               .work = MAX(load->work, loads[i].work) };
        if (load->alone + load->shared > team.path_ns) {
            team.path_ns = load->alone + load->shared;
            team.process = process;
        }
    }
    for (size_t i = 0; i < inquiry->threads.len; i++) {
        if (inquiry->threads.items[i].process != team.process ||
            loads[i].work <= most[team.process].work / FAIR_PART_DIVISOR)
            continue;
        team.size++;
        team.shared_ns += loads[i].work;
        team.joins |= loads[i].is_forked || inquiry->threads.items[i].is_main;
    }
    return team;
}

void team_deinit(struct team *team)
{
    free(team->is_shared);
}
