#include "findings/costs.h"

#include "base/text.h"
#include "runtimes/traits.h"

const struct label *label_or_empty(const struct profile *profile, uint32_t set, const char *key)
{
    static const struct label absent;
    str_id id = strtab_find(&profile->strings, key);
    return (id ? profile_find_label(profile, set, id) : NULL) ?: &absent;
}

enum cost cost_by_labels(const struct profile *profile, uint32_t set)
{
    // The first that matches holds. NULL matches any.
    static const struct {
        const char *category, *detail;
        enum cost cost;
    } known[] = {
        { CATEGORY_USER, NULL, COST_COMPUTING },
        { CATEGORY_DISPATCH, NULL, COST_DISPATCH },
        { CATEGORY_RUNTIME, DETAIL_ALLOC, COST_ALLOCATION },
        { CATEGORY_RUNTIME, NULL, COST_RUNTIME },
        { CATEGORY_GC, NULL, COST_COLLECTION },
        { CATEGORY_COMPILE, NULL, COST_COMPILATION },
        { CATEGORY_KERNEL, DETAIL_PAGE_FAULT, COST_PAGE_FAULT },
        { CATEGORY_KERNEL, DETAIL_SYSCALL, COST_SYSTEM_CALL },
        { CATEGORY_COMMUNICATION, NULL, COST_COMMUNICATION },
        { CATEGORY_SPIN, NULL, COST_SPIN },
        { CATEGORY_WAIT_LOCK, NULL, COST_CONDITION },
        { CATEGORY_WAIT_CHANNEL, DETAIL_PUT, COST_PUT },
        { CATEGORY_WAIT_CHANNEL, NULL, COST_TAKE },
        { CATEGORY_WAIT_TASK, NULL, COST_JOIN },
        { CATEGORY_WAIT_CHILD, NULL, COST_JOIN },
        { CATEGORY_WAIT_CPU, NULL, COST_NO_CPU },
    };
    const char *category =
        profile_text(profile, label_or_empty(profile, set, LABEL_CATEGORY)->text);
    const char *detail = profile_text(profile, label_or_empty(profile, set, LABEL_DETAIL)->text);
    if (text_starts_with(category, CATEGORY_WAIT_PREFIX) ||
        !(label_or_empty(profile, set, LABEL_COMPILING)->text ||
          label_or_empty(profile, set, LABEL_PACKAGE)->text)) {
        for (size_t i = 0; i < ARRAY_LEN(known); i++)
            if (text_equal(category, known[i].category) &&
                (!known[i].detail || text_equal(detail, known[i].detail)))
                return known[i].cost;
        return text_starts_with(category, CATEGORY_WAIT_PREFIX) ? COST_BLOCKED : COST_OTHER;
    }
    return COST_COMPILATION;
}

enum cost cost_by_traits(enum cost cost, unsigned traits)
{
    enum {
        KERNEL = COST_PAGE_FAULT | COST_SYSTEM_CALL,
        RUNNING = COSTS_OF_WORK | COST_COLLECTION,
    };
    // The first that applies holds.
    static const struct {
        enum trait trait;
        unsigned from;
        enum cost to;
    } changes[] = {
        { TRAIT_SETS_UP, RUNNING | COST_COMMUNICATION | COST_COMPILATION | COST_SPIN, COST_OTHER },
        { TRAIT_PREPARES_CODE, RUNNING | COST_SPIN, COST_COMPILATION },
        { TRAIT_PREPARES_CODE, COST_CONDITION, COST_BLOCKED },
        { TRAIT_FORCES_COLLECTION, RUNNING, COST_FORCED_COLLECTION },
        { TRAIT_COLLECTS, RUNNING, COST_COLLECTION },
        { TRAIT_COLLECTS, COST_SPIN | COST_CONDITION, COST_OTHER },
        { TRAIT_COMMUNICATES, COSTS_OF_WORK | COST_BLOCKED, COST_COMMUNICATION },
        { TRAIT_MAPS_MEMORY, KERNEL, COST_MAPPING },
        { TRAIT_ALLOCATES, COSTS_OF_WORK & ~COST_PAGE_FAULT, COST_ALLOCATION },
        { TRAIT_LOCKS, COST_SYSTEM_CALL | COST_SPIN | COST_CONDITION, COST_LOCK },
        { TRAIT_SCHEDULES, KERNEL, COST_SPIN },
    };
    for (size_t i = 0; i < ARRAY_LEN(changes); i++)
        if (traits & changes[i].trait && cost & changes[i].from)
            return changes[i].to;
    return cost;
}
