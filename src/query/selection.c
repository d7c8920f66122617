#include "query/selection.h"

#include "base/text.h"
#include "os/large_table.h"
#include "profile/sample_order.h"
#include "query/groups.h"
#include "query/notes.h"
#include "query/paths.h"
#include "query/samples.h"
#include "query/search.h"
#include "query/subset.h"

#include <inttypes.h>

static const char *metric_name(const struct profile *profile, size_t metric)
{
    return profile_text(profile, profile->metrics.items[metric].name);
}

// Like pprof, takes an index, and `inuse_space` for a metric that is called `space`.
static int find_named_metric(const struct profile *profile, const char *name)
{
    int found = profile_find_metric(profile, name);
    if (found < 0 && text_starts_with(name, "inuse_"))
        found = profile_find_metric(profile, name + strlen("inuse_"));
    int64_t index;
    if (found < 0 && text_parse_i64(name, &index) && (uint64_t)index < profile->metrics.len)
        found = (int)index;
    if (found >= 0)
        return found;
    size_t beginnings = 0;
    for (size_t i = 0; i < profile->metrics.len; i++) {
        if (text_starts_with(metric_name(profile, i), name)) {
            found = (int)i;
            beginnings++;
        }
    }
    return beginnings == 1 ? found : -1;
}

static const char *how_to_record(const struct profile *profile, const char *name)
{
    if (!profile_fact(profile, FACT_ENGINE))
        return "";
    if (text_equal(name, METRIC_WALL))
        return "; 'auger record --wall' adds it";
    if ((text_equal(name, METRIC_TASK_WALL) || text_equal(name, METRIC_GC_STALL)) &&
        profile_find_metric(profile, METRIC_WALL) < 0)
        return "; 'auger record --wall' adds it for a program with tasks";
    if (text_equal(name, METRIC_CYCLES) || text_equal(name, METRIC_INSTRUCTIONS) ||
        text_ends_with(name, "-misses") || text_ends_with(name, "-faults"))
        return "; 'auger record --event' adds it";
    bool of_heap = text_ends_with(name, "_space") || text_ends_with(name, "_objects");
    return of_heap && profile_find_metric(profile, METRIC_ALLOC_SPACE) < 0
               ? "; 'auger record --heap' adds it"
               : "";
}

bool query_find_metric(const struct profile *profile, const char *name, uint32_t *metric,
                       struct error *error)
{
    if (!profile->metrics.len)
        return error_set(error, "the profile has no metrics, so there is nothing to show");
    int found = name ? find_named_metric(profile, name)
                     : profile_find_metric(profile, profile_text(profile, profile->default_metric));
    if (!name && (found < 0 || !profile->default_metric))
        found = (int)profile->metrics.len - 1;
    *metric = (uint32_t)found;
    if (found >= 0)
        return true;
    AUTO_VEC buffer names = { 0 };
    for (size_t i = 0; i < profile->metrics.len; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", metric_name(profile, i));
    return error_set(error, "unknown metric '%s': the profile has %s%s", name, buffer_text(&names),
                     how_to_record(profile, name));
}

int64_t profile_metric_total(const struct profile *profile, const char *metric)
{
    int index = profile_find_metric(profile, metric);
    int64_t total = 0;
    for (uint32_t sample = 0; index >= 0 && sample < profile->samples.len; sample++)
        total = value_sum(total, profile_values(profile, sample)[index]);
    return total;
}

static bool check_labels(const struct profile *profile, const string_vec *keys, struct error *error)
{
    vec_for_each (key, keys)
        if (!profile_check_label(profile, *key, error))
            return false;
    return true;
}

static struct selection *selection_start(const struct profile *profile, const struct query *query,
                                         struct error *error)
{
    uint32_t metric;
    if (!query_find_metric(profile, query->metric, &metric, error) ||
        !check_labels(profile, &query->root_labels, error) ||
        !check_labels(profile, &query->leaf_labels, error))
        return NULL;
    struct selection *selection = xmalloc(sizeof *selection);
    *selection = (struct selection){
        .profile = profile,
        .metric = metric,
        .metric_name = metric_name(profile, metric),
        .unit = profile_text(profile, profile->metrics.items[metric].unit),
        .granularity = query->granularity,
        .native = query->native,
        .cause_of_set = causes_of_label_sets(profile, metric_name(profile, metric)),
    };
    strtab_init(&selection->texts);
    return selection;
}

static bool keep_matches(struct selection *selection, const struct query *asked,
                         struct error *error);

static bool add_frames(struct selection *selection, const struct query *query, bool with_tree,
                       struct error *error)
{
    if (query->as_asked && !keep_matches(selection, query->as_asked, error))
        return false;
    CLEANUP(frame_table_deinit) struct frame_table frames;
    frame_table_init(&frames, selection, query->signatures);
    CLEANUP(name_filter_deinit) struct name_filter filter;
    if (!name_filter_init(&filter, &frames, query, error))
        return false;
    size_t candidates = selection->entries.len;
    paths_build(selection, &filter, with_tree);
    add_notes(selection, &filter, candidates);
    return true;
}

static struct selection *select_from(const struct profile *profile, const struct query *query,
                                     bool with_tree, struct error *error)
{
    struct selection *selection = selection_start(profile, query, error);
    if (!selection || !select_samples(selection, query, error) ||
        !add_frames(selection, query, with_tree, error)) {
        selection_destroy(selection);
        return NULL;
    }
    paths_add_up(selection); // not earlier, so that the name filter's memory is free again
    if (query->relative_percentages)
        selection->total = entries_total(selection);
    find_categories(selection);
    note_other_tasks(selection);
    return selection;
}

struct selection *selection_create(const struct profile *profile, const struct query *query,
                                   struct error *error)
{
    return select_from(profile, query, true, error);
}

struct selection *selection_create_without_tree(const struct profile *profile,
                                                const struct query *query, struct error *error)
{
    return select_from(profile, query, false, error);
}

static struct selection *select_all_stacks(const struct profile *profile, const struct query *query,
                                           enum granularity granularity, struct error *error)
{
    struct selection *selection = selection_start(profile, query, error);
    if (!selection)
        return NULL;
    selection->granularity = granularity;
    AUTO_FREE uint32_t *made = NULL;
    const uint32_t *order = profile_sample_order(profile, &made);
    for (size_t i = 0; i < profile->samples.len; i++)
        vec_push(&selection->entries,
                 (struct entry){ 1, profile->samples.items[order[i]].stack, order[i] });
    if (add_frames(selection, query, true, error))
        return selection;
    selection_destroy(selection);
    return NULL;
}

struct selection *selection_of_stacks(const struct profile *profile, const struct query *query,
                                      struct error *error)
{
    return select_all_stacks(profile, query, GRANULARITY_EXACT, error);
}

static void keep_stacks_with(struct selection *selection, const struct selection *shown,
                             const bool *matches)
{
    AUTO_SUBSET struct selection found = selection_with_frames(shown, matches);
    AUTO_FREE bool *is_found = xcalloc(selection->profile->samples.len, sizeof *is_found);
    vec_for_each (entry, &found.entries)
        is_found[entry->sample] = true;
    size_t kept = 0;
    vec_for_each (entry, &selection->entries)
        if (is_found[entry->sample])
            selection->entries.items[kept++] = *entry;
    selection->entries.len = kept;
}

// --match goes by the frames that all other options leave, so it needs a selection of its own.
static bool keep_matches(struct selection *selection, const struct query *asked,
                         struct error *error)
{
    struct query plain = *asked;
    plain.as_asked = NULL;
    plain.metric = NULL;
    AUTO_SELECTION struct selection *shown =
        select_all_stacks(selection->profile, &plain, plain.granularity, error);
    if (!shown)
        return false;
    AUTO_FREE bool *matches = xcalloc(shown->frames.len, sizeof *matches);
    vec_for_each (text, &asked->matched_texts) {
        search_text(shown, *text, matches);
        keep_stacks_with(selection, shown, matches);
    }
    vec_for_each (regex, &asked->matched_regexes) {
        if (!search_regex(shown, *regex, matches, error))
            return error_wrap(error, "--match-regex");
        keep_stacks_with(selection, shown, matches);
    }
    return true;
}

static bool shows_match(const struct selection *selection, const struct pattern *pattern)
{
    AUTO_FREE bool *tested = xcalloc(selection->frames.len, 1);
    for (size_t i = 1; i < selection->nodes.len; i++) {
        uint32_t frame = selection->nodes.items[i].frame;
        if (!tested[frame] && frame_name_matches(&selection->frames.items[frame], pattern))
            return true;
        tested[frame] = true;
    }
    return false;
}

struct selection *selection_create_showing(const struct profile *profile, const struct query *query,
                                           const struct pattern *pattern, struct error *error)
{
    struct selection *folded = selection_create(profile, query, error);
    if (!folded || query->native != NATIVE_FOLDED || !folded->has_folded ||
        shows_match(folded, pattern))
        return folded;
    selection_destroy(folded);
    struct query unfolded = *query;
    unfolded.native = NATIVE_ALL;
    return selection_create(profile, &unfolded, error);
}

void selection_destroy(struct selection *selection)
{
    if (!selection)
        return;
    string_vec_free(&selection->notes);
    string_vec_free(&selection->unmatched);
    vec_free(&selection->frames);
    table_retire(selection->nodes.items);
    table_retire(selection->entries.items);
    table_retire(selection->before);
    free(selection->totals);
    vec_free(&selection->categories);
    free(selection->category_of_set);
    free(selection->cause_of_set);
    free(selection->total_causes);
    strtab_deinit(&selection->texts);
    free(selection);
}

void selection_destroy_pointee(struct selection **selection)
{
    selection_destroy(*selection);
}

void selection_describe(const struct selection *selection, uint32_t frame, buffer *out)
{
    const struct frame *described = &selection->frames.items[frame];
    enum granularity granularity = selection->granularity;
    if (described->address)
        buffer_printf(out, "%016" PRIx64 " ", described->address);
    buffer_add_text(out, described->name);
    if (granularity == GRANULARITY_FUNCTIONS || granularity == GRANULARITY_FILES)
        return;
    if (*described->file)
        buffer_printf(out, " %s", described->file);
    if (granularity >= GRANULARITY_LINES && described->line)
        buffer_printf(out, ":%" PRIu32, described->line);
}

int64_t selection_search(const struct selection *selection, const struct pattern *pattern,
                         bool *matches)
{
    matches[0] = false;
    for (size_t i = 1; i < selection->frames.len; i++) {
        const struct frame *frame = &selection->frames.items[i];
        matches[i] = frame_name_matches(frame, pattern) ||
                     (*frame->file && pattern_matches(pattern, frame->file));
    }
    int64_t matched = 0;
    for (uint32_t node = 1; node < selection->nodes.len;) {
        bool found = matches[selection->nodes.items[node].frame];
        matched = value_sum(matched, found ? node_cum(selection, node) : 0);
        node = found ? selection->nodes.items[node].end : node + 1;
    }
    return matched;
}
