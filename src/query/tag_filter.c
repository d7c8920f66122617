#include "query/tag_filter.h"

#include "base/text.h"
#include "query/group_aliases.h"
#include "query/units.h"

#include <math.h>

struct tag_filter {
    char *source;
    char *key; // or NULL
    const char *values;
};

// One of the values between commas.
struct term {
    struct pattern *pattern; // NULL for a range
    double least, most;
    const char *family;     // of the range's units, or NULL
    struct u64_map answers; // by key and text
};

struct tag_filter *tag_filter_create(const char *source)
{
    struct tag_filter *filter = xcalloc(1, sizeof *filter);
    filter->source = xstrdup(source);
    const char *equals = strchr(filter->source, '=');
    filter->key = equals ? xstrndup(source, (size_t)(equals - filter->source)) : NULL;
    filter->values = equals ? equals + 1 : filter->source;
    return filter;
}

void tag_filter_destroy(struct tag_filter *filter)
{
    free(filter->source);
    free(filter->key);
    free(filter);
}

const char *tag_filter_source(const struct tag_filter *filter)
{
    return filter->source;
}

static bool parse_range(const char *text, struct term *term)
{
    const char *upper_family = NULL;
    bool has_lower = *text != ':';
    term->least = -INFINITY;
    if (has_lower && !amount_parse(&text, &term->least, &term->family))
        return false;
    term->most = *text ? INFINITY : term->least;
    if (!*text)
        return true;
    if (*text++ != ':')
        return false;
    if (!*text)
        return has_lower;
    if (!amount_parse(&text, &term->most, &upper_family))
        return false;
    term->family = term->family ? term->family : upper_family;
    return !*text;
}

// Ranks and PProf.jl's thread ids are numbers in string labels, so a range takes those too.
static bool in_range(const struct term *term, const struct profile *profile,
                     const struct label *label)
{
    int64_t number = label->number;
    if (label->text && !text_parse_i64(profile_text(profile, label->text), &number))
        return false;
    double amount = (double)number;
    if (term->family) {
        const char *family, *unit = profile_text(profile, label->unit ? label->unit : label->key);
        bool is_size = text_equal(unit, "request") || text_equal(unit, "alignment");
        amount *= unit_scale(is_size ? UNIT_BYTES : unit, &family);
        if (!family || !text_equal(family, term->family))
            return false;
    }
    return amount >= term->least && amount <= term->most;
}

static bool term_matches(struct term *term, const struct profile *profile,
                         const struct label *label, bool keyed)
{
    if (!term->pattern)
        return in_range(term, profile, label);
    if (!label->text)
        return false;
    uint64_t *answer = u64_map_slot(&term->answers, (uint64_t)label->key << 32 | label->text);
    if (!*answer) {
        AUTO_FREE char *text = xasprintf("%s%s%s", keyed ? "" : profile_text(profile, label->key),
                                         keyed ? "" : ":", profile_text(profile, label->text));
        *answer = 1 + pattern_matches(term->pattern, text);
    }
    return *answer == 2;
}

// With a key the terms are alternatives; without one, each must match.
static bool apply_term(const char *text, const char *key, const struct profile *profile,
                       bool *matches, struct error *error)
{
    struct term term = { 0 };
    if (!parse_range(text, &term) && !(term.pattern = pattern_create(text, error)))
        return false;
    str_id key_id = key ? strtab_find(&profile->strings, key) : 0;
    for (size_t id = 0; id < profile->label_sets.len; id++) {
        struct label_set set = profile->label_sets.items[id];
        bool found = false;
        for (uint32_t i = 0; i < set.count && !found; i++) {
            const struct label *label = &profile->labels.items[set.first + i];
            found = (!key || label->key == key_id) && term_matches(&term, profile, label, key);
        }
        matches[id] = key ? matches[id] || found : matches[id] && found;
    }
    bool finished = pattern_check(term.pattern, error);
    pattern_destroy(term.pattern);
    u64_map_deinit(&term.answers);
    return finished;
}

// The count of groups when there is none.
static uint32_t find_alias(const struct tag_filter *filter, const struct grouping *grouping,
                           const struct profile *profile)
{
    CLEANUP(string_vec_free) string_vec aliases = grouping_aliases(grouping, profile, filter->key);
    uint32_t group = 0;
    while (group < aliases.len && !text_equal(aliases.items[group], filter->values))
        group++;
    return group;
}

static bool apply_group_name(const struct tag_filter *filter, const struct profile *profile,
                             bool *matches)
{
    if (!filter->key || !strpbrk(filter->values, " ,()[]{}.*+?|^$\\#"))
        return false;
    AUTO_GROUPING struct grouping grouping = grouping_create(profile, filter->key);
    uint32_t group = 0;
    while (group < grouping.groups.len &&
           !text_equal(grouping.groups.items[group].name, filter->values))
        group++;
    if (group == grouping.groups.len)
        group = find_alias(filter, &grouping, profile);
    if (group == grouping.groups.len)
        return false;
    for (size_t set = 0; set < profile->label_sets.len; set++)
        matches[set] = grouping.group_of_set[set] == group;
    return true;
}

bool tag_filter_apply(const struct tag_filter *filter, const struct profile *profile, bool *matches,
                      struct error *error)
{
    if (apply_group_name(filter, profile, matches))
        return true;
    memset(matches, !filter->key, profile->label_sets.len);
    for (const char *at = filter->values;; at++) {
        const char *start = at;
        while (*at && *at != ',')
            at += at[0] == '\\' && at[1] ? 2 : 1;
        AUTO_FREE char *term = xstrndup(start, (size_t)(at - start));
        if (!apply_term(term, filter->key, profile, matches, error))
            return false;
        if (!*at)
            return true;
    }
}
