// The routes about a profile as a whole.
#include "base/text.h"
#include "os/clock.h"
#include "query/group_aliases.h"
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

// Which of the page's toggles would change anything.
static json_t *traits_json(const struct profile *profile)
{
    bool managed = false, signatures = false, files = false;
    vec_for_each (function, &profile->functions) {
        managed |= function->origin == ORIGIN_MANAGED;
        signatures |= function->signature != 0;
        files |= function->file != 0;
    }
    bool has_memory = strtab_find(&profile->strings, COUNTER_RSS) ||
                      profile_find_metric(profile, METRIC_INUSE_SPACE) >= 0;
    return json_pack("{sb sb sb sb sb}", "has_memory", has_memory, "has_managed", managed,
                     "has_signatures", signatures, "has_files", files, "has_spawners",
                     strtab_find(&profile->strings, FRAME_SPAWNED) != 0);
}

// For each tag filter that names a process or thread by its id, one that outlasts the recording.
static void add_aliases(json_t *filters, const struct profile *profile, const char *key)
{
    if (!strtab_find(&profile->strings, LABEL_PID))
        return;
    AUTO_GROUPING struct grouping grouping = grouping_create(profile, key);
    CLEANUP(string_vec_free) string_vec aliases = grouping_aliases(&grouping, profile, key);
    for (size_t i = 0; i < aliases.len; i++) {
        const struct group *group = &grouping.groups.items[i];
        const struct label *own =
            profile_find_label(profile, group->label_set, strtab_find(&profile->strings, key));
        if (!group->labelled || (own && text_equal(profile_text(profile, own->text), group->name)))
            continue;
        AUTO_FREE char *by_id = xasprintf("%s=%s", key, group->name);
        AUTO_FREE char *lasting = xasprintf("%s=%s", key, aliases.items[i]);
        json_auto_t *name = api_text(by_id);
        json_object_set_new(filters, json_string_value(name), api_text(lasting));
    }
}

static json_t *aliases_json(const struct profile *profile, const struct profile *base)
{
    json_t *filters = json_object();
    const struct profile *sides[] = { base, profile };
    for (size_t i = !base; i < ARRAY_LEN(sides); i++) {
        add_aliases(filters, sides[i], LABEL_PROCESS);
        add_aliases(filters, sides[i], LABEL_THREAD);
    }
    return filters;
}

// A comparison offers only the metrics and labels that both profiles have.
static json_t *metrics_json(const struct profile *profile, const struct profile *base)
{
    json_t *metrics = json_array();
    for (uint32_t i = 0; i < profile->metrics.len; i++) {
        const char *name = profile_text(profile, profile->metrics.items[i].name);
        if (!base || profile_find_metric(base, name) >= 0)
            json_array_append_new(metrics,
                                  json_pack("{so so sb}", "name", api_text(name), "unit",
                                            text_of(profile, profile->metrics.items[i].unit),
                                            "has_timeline", profile_has_timeline(profile, i)));
    }
    return metrics;
}

static json_t *labels_json(const struct profile *profile, const struct profile *base)
{
    json_t *labels = json_array();
    AUTO_VEC label_key_vec keys = profile_label_keys(profile);
    struct error unused;
    vec_for_each (key, &keys)
        if (!base || profile_check_label(base, *key, &unused))
            json_array_append_new(labels, api_text(*key));
    return labels;
}

json_t *api_profile(const struct question *question, struct error *error)
{
    const struct workspace *workspace = question->workspace;
    const struct profile *profile = workspace->profile;
    const struct profile *base = workspace_base(workspace, question->parameters);
    const char *shared =
        base ? diff_usual_metric(
                   (struct diff_input[]){ { .profile = base }, { .profile = profile } }, 2)
             : NULL;
    uint32_t usual = 0;
    if (!query_find_metric(profile, shared, &usual, error))
        return NULL;
    const char *command = profile_fact(profile, FACT_COMMAND);
    bool names_files = !command || (base && base == workspace->base);
    json_t *answer = json_pack(
        "{so so so so so sI sI sb sb sb sb}", "title",
        api_text(names_files ? workspace->title : command), "metrics", metrics_json(profile, base),
        "default_metric", text_of(profile, profile->metrics.items[usual].name), "labels",
        labels_json(profile, base), "aliases", aliases_json(profile, base), "duration_ns",
        json_int(profile_end_ns(profile)), "start_unix_ms",
        json_int(profile->start_unix_ns / NS_PER_MS), "has_timeline",
        profile->timeline.ticks.len > 0, "unfinished", profile_is_unfinished(profile), "diff",
        base != NULL, "has_previous", workspace->previous != NULL);
    json_object_update_new(answer, traits_json(profile));
    add_attachments(answer, profile, base);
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
static json_t *category_shares(const struct web_view *view, enum diff_side side,
                               const int64_t *values)
{
    const struct selection *selection = view_side(view, side);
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
        json_array_append_new(
            shares, json_pack("{so sI}", "name", api_text(selection->categories.items[*category]),
                              "value", json_int(view_scaled(view, side, values[*category]))));
    return shares;
}

static void add_processes(json_t *answer, const struct web_view *view)
{
    const struct selection *selection = view_own_selection(view);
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
        json_array_append_new(
            processes, json_pack("{so so sI so}", "name", api_text(group->name), "detail",
                                 api_process_detail(selection->profile, group->label_set), "value",
                                 json_int(view_scaled(view, DIFF_NEW, group->value)), "categories",
                                 category_shares(view, DIFF_NEW, values + *index * width)));
    }
    json_object_set_new(answer, "processes", processes);
    json_object_set_new(answer, "process_count", json_integer(json_int(count)));
}

static json_t *categories_json(const struct web_view *view, enum diff_side side)
{
    AUTO_FREE int64_t *totals = category_totals(view_side(view, side));
    return category_shares(view, side, totals);
}

static json_t *comparison_json(const struct web_view *view)
{
    json_t *faults = json_array();
    vec_for_each (fault, &view->diff->faults)
        json_array_append_new(faults, api_text(*fault));
    // For a page with no server, which judges the noise of the calls that it adds up.
    json_t *sampling = json_array();
    for (const struct sampling *side = view->sampling; side < view->sampling + 2; side++)
        if (side->is_known && !side->before)
            json_array_append_new(
                sampling, json_pack("{sf sf}", "quantum", side->quantum, "whole", side->whole));
    return json_pack("{so so so sf sb}", "sampling", sampling, "base_categories",
                     categories_json(view, DIFF_OLD), "faults", faults, "scale", view->diff->scale,
                     "knows_noise", view->diff->noise.margin >= 0);
}

json_t *api_summary(const struct question *question, struct error *error __attribute__((unused)))
{
    const struct web_view *view = question->view;
    const struct profile *profile = question->workspace->profile;
    int64_t end_ns = profile_end_ns(profile);
    int cpu = profile_find_metric(profile, METRIC_CPU);
    bool has_cpu_time =
        cpu >= 0 &&
        text_equal(profile_text(profile, profile->metrics.items[cpu].unit), UNIT_NANOSECONDS);
    json_t *answer =
        json_pack("{so sI sI sI}", "categories", categories_json(view, DIFF_NEW), "from_ns",
                  json_int(MIN(view->query.from_ns, end_ns)), "to_ns",
                  json_int(MIN(view->query.to_ns, end_ns)), "run_cpu_ns",
                  json_int(has_cpu_time ? profile_metric_total(profile, METRIC_CPU) : 0));
    add_processes(answer, view);
    if (view->diff)
        json_object_update_new(answer, comparison_json(view));
    return answer;
}
