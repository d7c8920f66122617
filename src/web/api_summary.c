// The routes about a profile as a whole.
#include "base/text.h"
#include "os/clock.h"
#include "query/tracks.h"
#include "web/api.h"

enum {
    MOST_PROCESSES = 100
};

static json_t *text_of(const struct profile *profile, str_id id)
{
    return api_text(profile_text(profile, id));
}

static void set_member(json_t *object, const struct profile *profile, str_id key, json_t *value)
{
    json_t *name = text_of(profile, key);
    json_object_set_new(object, json_string_value(name), value);
    json_decref(name);
}

static void add_warnings(json_t *warnings, const struct profile *profile, const char *prefix)
{
    CLEANUP(string_vec_free) string_vec sentences = profile_warnings(profile);
    vec_for_each (sentence, &sentences) {
        AUTO_FREE char *text = xasprintf("%s%s", prefix, *sentence);
        json_array_append_new(warnings, api_text(text));
    }
}

static void add_attachments(json_t *answer, const struct profile *profile,
                            const struct profile *base)
{
    const struct attachments *attached = &profile->attached;
    json_t *facts = json_object(), *tallies = json_object();
    json_t *warnings = json_array(), *comments = json_array(), *regions = json_array();
    vec_for_each (fact, &attached->facts)
        set_member(facts, profile, fact->key, text_of(profile, fact->text));
    vec_for_each (tally, &attached->tallies)
        set_member(tallies, profile, tally->key, json_integer(tally->count));
    add_warnings(warnings, profile, "");
    if (base)
        add_warnings(warnings, base, "Old profile: ");
    vec_for_each (comment, &profile->comments)
        json_array_append_new(comments, text_of(profile, *comment));
    vec_for_each (region, &attached->regions)
        json_array_append_new(
            regions, json_pack("{so sI sI}", "name", text_of(profile, region->name), "count",
                               json_int(region->count), "total_ns", json_int(region->total_ns)));
    json_object_update_new(answer, json_pack("{so so so so so}", "facts", facts, "tallies", tallies,
                                             "warnings", warnings, "comments", comments, "regions",
                                             regions));
}

static bool has_managed_code(const struct profile *profile)
{
    vec_for_each (function, &profile->functions)
        if (function->origin == ORIGIN_MANAGED)
            return true;
    return false;
}

json_t *api_profile(const struct question *question, struct error *error)
{
    const struct workspace *workspace = question->workspace;
    const struct profile *profile = workspace->profile;
    uint32_t usual = 0;
    if (!query_find_metric(profile, workspace->fixed_query ? workspace->fixed_query->metric : NULL,
                           &usual, error))
        return NULL;
    json_t *metrics = json_array(), *labels = json_array();
    vec_for_each (metric, &profile->metrics)
        json_array_append_new(metrics, json_pack("{so so}", "name", text_of(profile, metric->name),
                                                 "unit", text_of(profile, metric->unit)));
    AUTO_VEC label_key_vec keys = profile_label_keys(profile);
    vec_for_each (key, &keys)
        json_array_append_new(labels, api_text(*key));
    const char *command = profile_fact(profile, FACT_COMMAND);
    bool unfinished = profile_is_unfinished(profile);
    json_t *answer =
        json_pack("{so so so so sI sI sb sb sb sb}", "title",
                  api_text(command && !workspace->base ? command : workspace->title), "metrics",
                  metrics, "default_metric", text_of(profile, profile->metrics.items[usual].name),
                  "labels", labels, "duration_ns", json_int(profile_end_ns(profile)),
                  "start_unix_ms", json_int(profile->start_unix_ns / NS_PER_MS), "has_timeline",
                  profile->timeline.ticks.len > 0, "has_managed", has_managed_code(profile),
                  "unfinished", unfinished, "diff", workspace->base != NULL);
    add_attachments(answer, profile, workspace->base);
    return answer;
}

json_t *api_process_detail(const struct profile *profile, uint32_t label_set)
{
    const struct label *rank =
        profile_find_label(profile, label_set, strtab_find(&profile->strings, LABEL_RANK));
    const struct label *host =
        profile_find_label(profile, label_set, strtab_find(&profile->strings, LABEL_HOST));
    const char *first_host = profile_fact(profile, FACT_HOST);
    AUTO_VEC buffer detail = { 0 };
    if (rank && rank->text)
        buffer_printf(&detail, "rank %s", profile_text(profile, rank->text));
    if (host && host->text && !text_equal(profile_text(profile, host->text), first_host ?: ""))
        buffer_printf(&detail, "%s%s", detail.len ? " · " : "", profile_text(profile, host->text));
    return api_text(buffer_text(&detail));
}

// `values` has an item for each of the selection's categories.
static json_t *category_shares(const struct selection *selection, const int64_t *values)
{
    AUTO_VEC u32_vec order = { 0 };
    for (uint32_t category = 0; category < selection->categories.len; category++) {
        if (!values[category])
            continue;
        size_t at = 0;
        while (at < order.len && values[order.items[at]] >= values[category])
            at++;
        vec_splice(&order, at, 0, 1);
        order.items[at] = category;
    }
    json_t *shares = json_array();
    vec_for_each (category, &order)
        json_array_append_new(shares, json_pack("{so sI}", "name",
                                                api_text(selection->categories.items[*category]),
                                                "value", json_int(values[*category])));
    return shares;
}

static void add_processes(json_t *answer, const struct selection *selection)
{
    AUTO_GROUPING struct grouping grouping = grouping_create(selection->profile, LABEL_PROCESS);
    grouping_add_values(&grouping, selection);
    size_t width = selection->categories.len;
    AUTO_FREE int64_t *values = xcalloc(grouping.groups.len * width, sizeof *values);
    vec_for_each (entry, &selection->entries) {
        uint32_t set = entry_label_set(selection, entry);
        int64_t *value =
            &values[grouping.group_of_set[set] * width + selection->category_of_set[set]];
        *value = value_sum(*value, entry->value);
    }
    AUTO_VEC u32_vec ranked = grouping_ranked(&grouping);
    json_t *processes = json_array();
    size_t count = 0;
    vec_for_each (index, &ranked) {
        const struct group *group = &grouping.groups.items[*index];
        if (!group->labelled || ++count > MOST_PROCESSES)
            continue;
        json_array_append_new(processes,
                              json_pack("{so so sI so}", "name", api_text(group->name), "detail",
                                        api_process_detail(selection->profile, group->label_set),
                                        "value", json_int(group->value), "categories",
                                        category_shares(selection, values + *index * width)));
    }
    json_object_set_new(answer, "processes", processes);
    json_object_set_new(answer, "process_count", json_integer(json_int(count)));
}

json_t *api_summary(const struct question *question, struct error *error __attribute__((unused)))
{
    const struct selection *selection = view_own_selection(question->view);
    AUTO_FREE int64_t *totals = category_totals(selection);
    json_t *answer = json_pack("{so}", "categories", category_shares(selection, totals));
    add_processes(answer, selection);
    return answer;
}
