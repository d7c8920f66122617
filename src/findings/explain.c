#include "base/text.h"
#include "findings/hints.h"
#include "findings/rule.h"
#include "query/tracks.h"

#define RULE(name) extern const struct rule name##_rule;
#include "findings/rules.def"
#undef RULE

static const struct rule *const rules[] = {
#define RULE(name) &name##_rule,
#include "findings/rules.def"
};

const char *explain_code(size_t index)
{
    return index < ARRAY_LEN(rules) ? rules[index]->code : NULL;
}

// NULL when the need is met.
static const char *remedy_for(const struct inquiry *inquiry, enum need need)
{
    static const char *const again = "record it with this version of auger record";
    const struct profile *profile = inquiry->profile;
    if (need == NEEDS_HEAP && inquiry->query.timed)
        return "leave out --time";
    if (need == NEEDS_HEAP)
        return profile_find_metric(profile, METRIC_GROWTH_SPACE) < 0 ? "record with --heap" : NULL;
    if (need == NEEDS_WALL)
        return inquiry->wall.metric < 0 || !inquiry->has_categories ? "record with --wall" : NULL;
    bool is_met =
        inquiry->cpu.metric >= 0 && inquiry->has_categories &&
        (need == NEEDS_CPU || profile_has_timeline(profile, (uint32_t)inquiry->cpu.metric));
    if (is_met && need == NEEDS_CPU_COUNT && profile_tally(profile, TALLY_CPUS) <= 0)
        return "record for longer, with auger record";
    return is_met ? NULL : again;
}

// A program that hangs has no greater cost.
static int costlier_first(const void *left, const void *right)
{
    const struct diagnosis *a = left, *b = right;
    return COMPARE(b->share, a->share)
               ?: COMPARE(text_equal(b->code, "deadlock"), text_equal(a->code, "deadlock"))
               ?: strcmp(a->code, b->code) ?: COMPARE(a->line, b->line);
}

bool explain(struct explanation *explanation, const struct profile *profile,
             const struct query *query, const struct explain_options *options, struct error *error)
{
    *explanation = (struct explanation){ 0 };
    CLEANUP(inquiry_deinit) struct inquiry inquiry;
    if (!inquiry_init(&inquiry, profile, query, error))
        return false;
    inquiry.options = options;
    inquiry.explanation = explanation;
    explanation->is_empty =
        !inquiry.allocated.total &&
        (!inquiry.has_categories || (!inquiry.cpu.total && !inquiry.wall.total));
    for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
        const char *remedy = remedy_for(&inquiry, rules[i]->need);
        inquiry.code = rules[i]->code;
        if (remedy)
            vec_push(&explanation->unchecked, (struct unchecked){ inquiry.code, remedy });
        else
            rules[i]->apply(&inquiry);
    }
    vec_sort(&explanation->findings, costlier_first);
    add_hints(&inquiry);
    return true;
}

void explanation_deinit(struct explanation *explanation)
{
    vec_free(&explanation->findings);
    vec_free(&explanation->unchecked);
    vec_free(&explanation->notes);
    arena_deinit(&explanation->arena);
}
