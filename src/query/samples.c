#include "query/samples.h"

#include "base/text.h"
#include "os/large_table.h"
#include "os/parallel.h"
#include "profile/sample_order.h"
#include "query/tracks.h"

enum {
    // The samples are visited out of their order in memory, so they are prefetched this far ahead.
    LOOKAHEAD = 32,
    FEWEST_SAMPLES_OF_A_THREAD = 4096
};

static bool has_text_label(const struct profile *profile, uint32_t set, str_id key, str_id text)
{
    const struct label *label = key && text ? profile_find_label(profile, set, key) : NULL;
    return label && label->text == text;
}

// Rejects the label sets whose match, by any of the filters, is not as wanted.
static bool require(const struct profile *profile, struct tag_filter *const *filters, size_t count,
                    bool wanted, uint8_t *verdicts, struct error *error)
{
    if (!count)
        return true;
    size_t set_count = profile->label_sets.len;
    AUTO_FREE bool *matches = xcalloc(set_count, 1), *any = xcalloc(set_count, 1);
    for (size_t i = 0; i < count; i++) {
        if (!tag_filter_apply(filters[i], profile, matches, error))
            return error_wrap(error, "the tag filter '%s'", tag_filter_source(filters[i]));
        for (size_t set = 0; set < set_count; set++)
            any[set] |= matches[set];
    }
    for (size_t set = 0; set < set_count; set++)
        if (any[set] != wanted && verdicts[set] == SET_PASSES)
            verdicts[set] = SET_REJECTED;
    return true;
}

static bool asks_for_idle(const struct query *query)
{
    vec_for_each (filter, &query->tags)
        if (text_equal(tag_filter_source(*filter), LABEL_CATEGORY "=" CATEGORY_IDLE))
            return true;
    return query->show_idle;
}

uint8_t *judge_label_sets(const struct profile *profile, const struct query *query,
                          struct error *error)
{
    uint8_t *verdicts = xcalloc(profile->label_sets.len, 1);
    str_id category = strtab_find(&profile->strings, LABEL_CATEGORY);
    str_id idle = asks_for_idle(query) ? 0 : strtab_find(&profile->strings, CATEGORY_IDLE);
    for (uint32_t set = 0; idle && set < profile->label_sets.len; set++)
        verdicts[set] = has_text_label(profile, set, category, idle) ? SET_IDLE : SET_PASSES;
    bool judged = require(profile, query->tracks.items, query->tracks.len, true, verdicts, error) &&
                  require(profile, query->ignored_tags.items, query->ignored_tags.len, false,
                          verdicts, error);
    for (size_t i = 0; judged && i < query->tags.len; i++)
        judged = require(profile, &query->tags.items[i], 1, true, verdicts, error);
    if (judged)
        return verdicts;
    free(verdicts);
    return NULL;
}

bool check_timeline(const struct profile *profile, uint32_t metric, struct error *error)
{
    if (profile_has_timeline(profile, metric))
        return true;
    AUTO_VEC buffer others = { 0 };
    for (uint32_t i = 0; i < profile->metrics.len; i++)
        if (profile_has_timeline(profile, i))
            buffer_printf(&others, "%s%s", others.len ? ", " : ", or choose --metric ",
                          profile_text(profile, profile->metrics.items[i].name));
    return error_set(error, "the metric '%s' has no timeline in this profile; leave out --time%s",
                     profile_text(profile, profile->metrics.items[metric].name),
                     buffer_text(&others));
}

static int64_t *values_in_range(const struct selection *selection, const struct query *query,
                                struct error *error)
{
    const struct profile *profile = selection->profile;
    if (!check_timeline(profile, selection->metric, error))
        return NULL;
    int64_t *values = table_alloc(profile->samples.len, sizeof *values);
    vec_for_each (tick, &profile->timeline.ticks)
        if (tick->metric == selection->metric)
            values[tick->sample] =
                value_sum(values[tick->sample], tick_value_in_range(profile, tick, query));
    return values;
}

// As in pprof, 100% is the sum of the absolute values. In a saved difference, only the base counts.
struct running_total {
    str_id base_key, base_text;
    uint64_t all, base;
};

static struct running_total start_total(const struct profile *profile)
{
    return (struct running_total){ .base_key = strtab_find(&profile->strings, LABEL_BASE),
                                   .base_text = strtab_find(&profile->strings, "true") };
}

static inline void add_to_total(struct running_total *total, const struct profile *profile,
                                uint32_t sample, int64_t value)
{
    total->all += value_magnitude(value);
    if (total->base_key && has_text_label(profile, profile->samples.items[sample].label_set,
                                          total->base_key, total->base_text))
        total->base += value_magnitude(value);
}

static int64_t finish_total(const struct running_total *total)
{
    return (int64_t)(total->base ? total->base : total->all);
}

int64_t entries_total(const struct selection *selection)
{
    struct running_total total = start_total(selection->profile);
    vec_for_each (entry, &selection->entries)
        add_to_total(&total, selection->profile, entry->sample, entry->value);
    return finish_total(&total);
}

// A stretch of the samples in their order. Its entries go to the same stretch of the selection's.
struct sieve {
    const struct selection *selection;
    const uint32_t *order;
    const uint8_t *verdicts;
    const int64_t *timed;
    size_t first, end, passed;
    struct running_total total;
    int64_t hidden_idle;
};

static void *sift(void *argument)
{
    struct sieve sieve = *(struct sieve *)argument; // a copy shares no cache line with the next
    const struct profile *profile = sieve.selection->profile;
    struct entry *entries = sieve.selection->entries.items + sieve.first;
    for (size_t i = sieve.first; i < sieve.end; i++) {
        uint32_t sample = sieve.order[i], coming = sieve.order[MIN(i + LOOKAHEAD, sieve.end - 1)];
        __builtin_prefetch(profile_values(profile, coming));
        __builtin_prefetch(&profile->samples.items[coming]);
        int64_t whole = profile_values(profile, sample)[sieve.selection->metric];
        int64_t value = sieve.timed ? sieve.timed[sample] : whole;
        uint8_t verdict = sieve.verdicts[profile->samples.items[sample].label_set];
        if (verdict == SET_IDLE)
            sieve.hidden_idle = value_sum(sieve.hidden_idle, value);
        else
            add_to_total(&sieve.total, profile, sample, whole);
        if (verdict == SET_PASSES && value)
            entries[sieve.passed++] =
                (struct entry){ value, profile->samples.items[sample].stack, sample };
    }
    *(struct sieve *)argument = sieve;
    return NULL;
}

bool select_samples(struct selection *selection, const struct query *query, struct error *error)
{
    const struct profile *profile = selection->profile;
    AUTO_FREE uint8_t *verdicts = judge_label_sets(profile, query, error);
    AUTO_FREE int64_t *timed =
        verdicts && query->timed ? values_in_range(selection, query, error) : NULL;
    if (!verdicts || (query->timed && !timed))
        return false;
    struct running_total total = start_total(profile);
    AUTO_FREE uint32_t *made = NULL;
    const uint32_t *order = profile_sample_order(profile, &made);
    size_t samples = profile->samples.len, passed = 0;
    struct entry *entries = selection->entries.items = table_reuse(samples, sizeof *entries);
    size_t count = parallel_parts(samples, FEWEST_SAMPLES_OF_A_THREAD);
    struct sieve sieves[PARALLEL_MOST_PARTS];
    for (size_t i = 0; i < count; i++)
        sieves[i] = (struct sieve){
            selection,     order, verdicts, timed, samples * i / count, samples * (i + 1) / count,
            .total = total
        };
    parallel_each(sift, sieves, count, sizeof *sieves);
    for (const struct sieve *sieve = sieves; sieve < sieves + count; sieve++) {
        if (passed != sieve->first)
            memmove(entries + passed, entries + sieve->first, sieve->passed * sizeof *entries);
        passed += sieve->passed;
        total.all += sieve->total.all;
        total.base += sieve->total.base;
        selection->hidden_idle = value_sum(selection->hidden_idle, sieve->hidden_idle);
    }
    selection->entries.len = selection->entries.cap = passed;
    selection->total = finish_total(&total);
    return true;
}

void find_categories(struct selection *selection)
{
    static const char *const known[] = {
        CATEGORY_USER,         CATEGORY_COMPILE,       CATEGORY_GC,      CATEGORY_DISPATCH,
        CATEGORY_RUNTIME,      CATEGORY_COMMUNICATION, CATEGORY_KERNEL,  CATEGORY_SPIN,
        CATEGORY_WAIT_SLEEP,   CATEGORY_WAIT_LOCK,     CATEGORY_WAIT_IO, CATEGORY_WAIT_CHILD,
        CATEGORY_WAIT_CHANNEL, CATEGORY_WAIT_TASK,     CATEGORY_WAIT_GC, CATEGORY_WAIT_CPU,
        CATEGORY_WAIT_OTHER,   CATEGORY_IDLE,
    };
    // Another tool may use the label for anything. Values past this many count as none.
    enum {
        MOST_CATEGORIES = 32
    };
    const struct profile *profile = selection->profile;
    str_id key = strtab_find(&profile->strings, LABEL_CATEGORY);
    AUTO_FREE str_id *text_of_set = xcalloc(profile->label_sets.len, sizeof *text_of_set);
    AUTO_FREE bool *used = xcalloc(profile->strings.texts.len, 1);
    vec_for_each (sample, &profile->samples) {
        const struct label *label =
            key ? profile_find_label(profile, sample->label_set, key) : NULL;
        used[text_of_set[sample->label_set] = label ? label->text : 0] = true;
    }
    AUTO_VEC u32_vec texts = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(known) + profile->strings.texts.len; i++) {
        str_id text = i < ARRAY_LEN(known) ? strtab_find(&profile->strings, known[i])
                                           : (str_id)(i - ARRAY_LEN(known));
        if (text && used[text]) {
            used[text] = false;
            if (texts.len < MOST_CATEGORIES)
                vec_push(&texts, text);
            else
                used[0] = true;
        }
    }
    if (used[0] || !texts.len)
        vec_push(&texts, 0);
    vec_for_each (text, &texts)
        vec_push(&selection->categories, profile_text(profile, *text));
    selection->category_of_set = xmalloc(profile->label_sets.len);
    for (size_t set = 0; set < profile->label_sets.len; set++) {
        uint8_t index = 0;
        while (index + 1U < texts.len && texts.items[index] != text_of_set[set])
            index++;
        selection->category_of_set[set] = index;
    }
}
