#include "query/causes.h"

#include "base/text.h"
#include "query/events.h"
#include "query/rows.h"

const char *const cause_names[CAUSE_COUNT] = {
    "computing", "dispatch", "allocation",    "gc",      "compilation",
    "kernel",    "waiting",  "communication", "runtime", "unknown",
};

static enum cause cause_of(const char *category, const char *detail)
{
    static const struct {
        const char *category;
        enum cause cause;
    } known[] = {
        { CATEGORY_USER, CAUSE_COMPUTING },  { CATEGORY_DISPATCH, CAUSE_DISPATCH },
        { CATEGORY_GC, CAUSE_GC },           { CATEGORY_COMPILE, CAUSE_COMPILATION },
        { CATEGORY_KERNEL, CAUSE_KERNEL },   { CATEGORY_SPIN, CAUSE_WAITING },
        { CATEGORY_IDLE, CAUSE_WAITING },    { CATEGORY_COMMUNICATION, CAUSE_COMMUNICATION },
        { CATEGORY_RUNTIME, CAUSE_RUNTIME },
    };
    if (text_equal(detail, "alloc"))
        return CAUSE_ALLOCATION;
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (text_equal(category, known[i].category))
            return known[i].cause;
    return text_starts_with(category, CATEGORY_WAIT_PREFIX) ? CAUSE_WAITING : CAUSE_UNKNOWN;
}

static const char *label_text(const struct profile *profile, uint32_t set, str_id key)
{
    const struct label *label = key ? profile_find_label(profile, set, key) : NULL;
    return profile_text(profile, label ? label->text : 0);
}

uint8_t *causes_of_label_sets(const struct profile *profile, const char *metric)
{
    str_id category = strtab_find(&profile->strings, LABEL_CATEGORY);
    str_id detail = strtab_find(&profile->strings, LABEL_DETAIL);
    bool counts_memory = text_ends_with(metric, "_space") || text_ends_with(metric, "_objects") ||
                         text_equal(metric, "allocs") || text_equal(metric, "size"); // PProf.jl's
    if (!category || counts_memory || profile_is_event(profile, metric))
        return NULL;
    uint8_t *causes = xmalloc(profile->label_sets.len);
    bool any_known = false;
    for (uint32_t set = 0; set < profile->label_sets.len; set++) {
        causes[set] =
            cause_of(label_text(profile, set, category), label_text(profile, set, detail));
        any_known |= causes[set] != CAUSE_UNKNOWN;
    }
    if (any_known)
        return causes;
    free(causes);
    return NULL;
}

struct selection selection_by_cause(const struct selection *selection)
{
    struct selection by_cause = *selection;
    by_cause.categories.items = (const char **)cause_names;
    by_cause.categories.len = CAUSE_COUNT;
    by_cause.category_of_set = selection->cause_of_set;
    return by_cause;
}

// Fills `before` as for a selection of one cause's entries, and returns whether there are any.
static bool add_up_cause(const struct selection *selection, enum cause cause, int64_t *before)
{
    bool any = false;
    memset(before, 0, (selection->nodes.len + 1) * sizeof *before);
    vec_for_each (entry, &selection->entries) {
        if (selection->cause_of_set[entry_label_set(selection, entry)] == cause) {
            before[entry->node + 1] = value_sum(before[entry->node + 1], entry->value);
            any = true;
        }
    }
    for (size_t i = 1; any && i <= selection->nodes.len; i++)
        before[i] = value_sum(before[i], before[i - 1]);
    return any;
}

struct causes *causes_by_key(const struct selection *selection, const uint32_t *key_of_frame,
                             size_t key_count, bool cumulative)
{
    if (!selection->cause_of_set)
        return NULL;
    struct causes *causes = xcalloc(key_count, sizeof *causes);
    AUTO_FREE int64_t *before = xcalloc(selection->nodes.len + 1, sizeof *before);
    struct selection of_cause = *selection;
    of_cause.before = before;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (!add_up_cause(selection, cause, before))
            continue;
        AUTO_FREE struct row *rows = rows_by_key(&of_cause, key_of_frame, key_count);
        for (size_t key = 0; key < key_count; key++)
            causes[key].of[cause] = cumulative ? rows[key].cum : rows[key].flat;
    }
    return causes;
}
