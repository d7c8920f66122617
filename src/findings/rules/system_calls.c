// Lines that spend their time in the kernel, by asking it for something.
#include "findings/hotspots.h"

enum {
    LEAST_PERCENT = 25,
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

static void tell(struct inquiry *inquiry, struct hotspot hotspot)
{
    AUTO_POLL struct poll calls = { 0 };
    vec_for_each (charge, &inquiry->cpu.charges)
        if (charge_is(charge, CALLS) &&
            routine_of(inquiry, charge->place) == routine_of(inquiry, hotspot.place))
            poll_add(&calls, call_name(inquiry->profile, charge_stack(inquiry, charge)),
                     charge->value);
    conclude(inquiry,
             (struct verdict){ .place = hotspot.place,
                               .value = hotspot.value,
                               .total = inquiry->cpu.total,
                               .advice = "Make fewer calls: read and write in large blocks, and "
                                         "move flush, open and stat out of the loop." },
             "This code spends %s in system calls%s%.100s.", TIME_TEXT(hotspot.value),
             !calls.winner                     ? ""
             : calls.winning > calls.total / 2 ? ", mostly "
                                               : ", such as ",
             profile_text(inquiry->profile, calls.winner));
}

static void apply(struct inquiry *inquiry)
{
    AUTO_FREE int64_t *costs = costs_by_place(inquiry, &inquiry->cpu, CALLS);
    AUTO_VEC hotspot_vec hotspots =
        hotspots_find(inquiry, costs, inquiry->cpu.total, LEAST_PERCENT);
    vec_for_each (hotspot, &hotspots)
        tell(inquiry, *hotspot);
}

const struct rule system_calls_rule = { "system-calls", NEEDS_CPU, apply };
