// Lines that spend their time in the kernel, by asking it for something.
#include "findings/hotspots.h"

enum {
    LEAST_PERCENT = 25,
    BRIEF_PERCENT = 3,   // of the kernel's time, in the wrappers
    MOST_IN_WRAPPER = 2, // times the kernel's
    CALLS = COST_SYSTEM_CALL | COST_MAPPING,
};

// The innermost function that is real code, which is the C library's wrapper of the call.
static str_id call_name(const struct profile *profile, uint32_t stack)
{
    for (; stack; stack = profile->stacks.items[stack].parent) {
        uint32_t location = profile->stacks.items[stack].location;
        uint32_t count = profile->locations.items[location].line_count;
        const struct function *function =
            &profile->functions
                 .items[count ? profile_lines(profile, location)[count - 1].function : 0];
        if (function->origin != ORIGIN_SYNTHETIC &&
            !strstr(profile_text(profile, function->name), "syscall_cancel"))
            return function->name;
    }
    return 0;
}

static uint64_t call_key(const struct inquiry *inquiry, const struct charge *charge)
{
    return (uint64_t)charge->place << 32 |
           call_name(inquiry->profile, charge_stack(inquiry, charge));
}

// Entering and leaving the kernel shows as time in the wrappers themselves. Returns that, by place.
static int64_t *wrappers_by_place(const struct inquiry *inquiry)
{
    // A function that is taken for a wrapper by a stray sample must not bring all its time along.
    CLEANUP(u64_map_deinit) struct u64_map allowances = { 0 };
    int64_t *by_place = xcalloc(inquiry->places.len, sizeof *by_place);
    vec_for_each (charge, &inquiry->cpu.charges)
        if (charge_is(charge, CALLS))
            *u64_map_slot(&allowances, call_key(inquiry, charge)) +=
                (uint64_t)charge->value * MOST_IN_WRAPPER;
    vec_for_each (charge, &inquiry->cpu.charges) {
        if (!charge_is(charge, COST_COMPUTING | COST_RUNTIME) ||
            !u64_map_find(&allowances, call_key(inquiry, charge)))
            continue;
        uint64_t *left = u64_map_slot(&allowances, call_key(inquiry, charge));
        uint64_t taken = MIN(*left, (uint64_t)charge->value);
        *left -= taken;
        by_place[charge->place] += (int64_t)taken;
    }
    return by_place;
}

static void tell(struct inquiry *inquiry, struct hotspot hotspot, int64_t in_wrappers_ns)
{
    uint32_t routine = routine_of(inquiry, hotspot.place);
    AUTO_POLL struct poll calls = { 0 };
    vec_for_each (charge, &inquiry->cpu.charges)
        if (charge_is(charge, CALLS) && routine_of(inquiry, charge->place) == routine)
            poll_add(&calls, call_name(inquiry->profile, charge_stack(inquiry, charge)),
                     charge->value);
    bool is_brief = value_percent(in_wrappers_ns, calls.total) >= BRIEF_PERCENT;
    const char *joint = calls.winning > calls.total / 2 ? ", mostly " : ", such as ";
    conclude(inquiry,
             (struct verdict){
                 .place = hotspot.place,
                 .value = hotspot.value,
                 .total = inquiry->cpu.total,
                 .topic = is_brief ? NULL : "system-calls:long",
                 .advice = is_brief ? "Make fewer calls: read and write in large blocks, and move "
                                      "flush, open and stat out of the loop."
                                    : "Ask the kernel for less: move less data, or keep a result "
                                      "instead of asking again. Larger blocks help only if the "
                                      "present ones are small." },
             "This code spends %s in %s%s%.100s.", TIME_TEXT(hotspot.value),
             is_brief ? "many brief system calls" : "system calls that each seem to do much work",
             calls.winner ? joint : "", profile_text(inquiry->profile, calls.winner));
}

static void apply(struct inquiry *inquiry)
{
    AUTO_FREE int64_t *costs = costs_by_place(inquiry, &inquiry->cpu, CALLS);
    AUTO_FREE int64_t *wrappers = wrappers_by_place(inquiry);
    AUTO_FREE int64_t *wrappers_of_routine = sums_by_routine(inquiry, wrappers);
    for (size_t place = 1; place < inquiry->places.len; place++)
        costs[place] += wrappers[place];
    AUTO_VEC hotspot_vec hotspots =
        hotspots_find(inquiry, costs, inquiry->cpu.total, LEAST_PERCENT);
    vec_for_each (hotspot, &hotspots)
        tell(inquiry, *hotspot, wrappers_of_routine[routine_of(inquiry, hotspot->place)]);
}

const struct rule system_calls_rule = { "system-calls", NEEDS_CPU, apply };
