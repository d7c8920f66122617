// The view of what was recorded and how far to trust it: `info`, as text, JSON and CSV.
#include "base/text.h"
#include "os/clock.h"
#include "query/events.h"
#include "report/cells.h"
#include "report/overview.h"
#include "report/records.h"
#include "report/summary.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_PROCESSES = 15 // in text
};

static const char *const quality_tallies[] = { TALLY_STACKS,     TALLY_LOST,    TALLY_TRUNCATED,
                                               TALLY_SPLICED,    TALLY_UNNAMED, TALLY_ESTIMATED,
                                               TALLY_APPORTIONED };

// CPU time where the profile has it, else its default metric.
static struct selection *select_main_metric(const struct profile *profile)
{
    struct query query = QUERY_DEFAULTS;
    struct error unused;
    query.show_idle = true;
    struct selection *selection = overview_select(profile, METRIC_CPU, &query);
    return selection ? selection : selection_create(profile, &query, &unused);
}

// Samples taken per second of CPU time. Those inferred from CPU time, or skipped, were not.
static double achieved_rate(const struct profile *profile)
{
    int cpu = profile_find_metric(profile, METRIC_CPU);
    if (cpu < 0 ||
        !text_equal(profile_text(profile, profile->metrics.items[cpu].unit), UNIT_NANOSECONDS))
        return 0;
    double cpu_ns = (double)profile_metric_total(profile, METRIC_CPU);
    double samples = (double)profile_metric_total(profile, METRIC_SAMPLES);
    double estimated = (double)profile_tally(profile, TALLY_ESTIMATED) +
                       (double)profile_tally(profile, TALLY_SKIPPED);
    double taken = samples > estimated ? samples - estimated : 0;
    return cpu_ns > 0 ? taken * 1e9 / cpu_ns : 0;
}

static bool is_recording(const struct profile *profile)
{
    return profile_fact(profile, FACT_ENGINE);
}

// An absent tally means 0, but recordings that are older than the count of splices had some too.
static bool is_counted(const struct profile *profile, const char *key)
{
    vec_for_each (tally, &profile->attached.tallies)
        if (text_equal(profile_text(profile, tally->key), key))
            return true;
    return !text_equal(key, TALLY_SPLICED) && !text_equal(key, TALLY_APPORTIONED);
}

static bool is_quality_tally(const char *key)
{
    for (size_t i = 0; i < ARRAY_LEN(quality_tallies); i++)
        if (text_equal(key, quality_tallies[i]))
            return true;
    return false;
}

static void add_key(struct table *table, const char *key)
{
    AUTO_FREE char *words = xstrdup(key);
    for (char *at = words; (at = strchr(at, '_'));)
        *at = ' ';
    table_add(table, STYLE_DIM, "%s", words);
}

static void add_times(struct table *table, const struct profile *profile)
{
    time_t start = profile->start_unix_ns / NS_PER_S;
    struct tm parts;
    char date[64];
    if (start && localtime_r(&start, &parts) &&
        strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S %Z", &parts)) {
        add_key(table, "started");
        table_add(table, STYLE_PLAIN, "%s", date);
    }
    if (profile->duration_ns) {
        add_key(table, "duration");
        table_add(table, STYLE_PLAIN, "%s",
                  amount_format(profile->duration_ns, UNIT_NANOSECONDS).text);
    }
    const char *requested = profile_fact(profile, FACT_RATE);
    double rate = achieved_rate(profile);
    if (rate || requested) {
        add_key(table, "rate");
        table_add(table, STYLE_PLAIN, "%.0f Hz achieved%s%s%s", rate, requested ? ", " : "",
                  requested ? requested : "", requested ? " Hz requested" : "");
    }
}

static void add_event(struct table *table, const struct profile *profile, const char *name,
                      int64_t samples)
{
    int metric = profile_find_metric(profile, name);
    if (metric < 0)
        return;
    const char *unit = profile_text(profile, profile->metrics.items[metric].unit);
    int64_t weight = (int64_t)fmin(round(event_sample_weight(profile, name)), 0x1p62);
    table_add(table, STYLE_DIM, "%s", name);
    table_add(table, STYLE_PLAIN, "%s sample%s%s%s%s", amount_format(samples, UNIT_COUNT).text,
              samples == 1 ? "" : "s", weight ? " of " : "",
              weight ? amount_format(weight, unit).text : "",
              event_is_scaled(profile, name) ? ", scaled" : "");
}

static void add_tallies(struct table *table, const struct profile *profile)
{
    int64_t stacks = profile_tally(profile, TALLY_STACKS);
    for (size_t i = 0; is_recording(profile) && i < ARRAY_LEN(quality_tallies); i++) {
        const char *key = quality_tallies[i];
        if (!is_counted(profile, key))
            continue;
        int64_t count = profile_tally(profile, key);
        struct amount_text text = amount_format(count, UNIT_COUNT);
        add_key(table, key);
        if (count && (text_equal(key, TALLY_TRUNCATED) || text_equal(key, TALLY_SPLICED) ||
                      text_equal(key, TALLY_UNNAMED)))
            table_add(table, STYLE_PLAIN, "%s (%.2f%% of stacks)", text.text,
                      value_percent(count, stacks));
        else if (count && text_equal(key, TALLY_ESTIMATED))
            table_add(table, STYLE_PLAIN, "%s (from CPU time, and not sampled)", text.text);
        else if (text_equal(key, TALLY_APPORTIONED))
            table_add(table, STYLE_PLAIN, "%s (of those, kernel time with an inferred stack)",
                      text.text);
        else
            table_add(table, STYLE_PLAIN, "%s", text.text);
    }
    vec_for_each (tally, &profile->attached.tallies) {
        const char *key = profile_text(profile, tally->key);
        if (text_starts_with(key, TALLY_EVENT_SAMPLES_PREFIX)) {
            add_event(table, profile, key + strlen(TALLY_EVENT_SAMPLES_PREFIX), tally->count);
        } else if (!text_starts_with(key, TALLY_EVENT_SAMPLED_PREFIX) &&
                   (!is_recording(profile) || !is_quality_tally(key))) {
            add_key(table, key);
            table_add(table, STYLE_PLAIN, "%s", amount_format(tally->count, UNIT_COUNT).text);
        }
    }
}

static void print_facts(const struct terminal *terminal, const struct profile *profile)
{
    AUTO_TABLE struct table table = { 0 };
    table_add_column(&table, "", COLUMN_TEXT);
    table_add_column(&table, "", COLUMN_NAME);
    vec_for_each (fact, &profile->attached.facts) {
        const char *key = profile_text(profile, fact->key);
        if (!text_equal(key, FACT_RATE) && !text_equal(key, FACT_FINISHED) &&
            !text_equal(key, FACT_ARCHITECTURE) && !text_starts_with(key, FACT_NOTE_PREFIX)) {
            add_key(&table, key);
            table_add(&table, STYLE_PLAIN, "%s", profile_text(profile, fact->text));
        }
    }
    if (profile_architecture(profile)) {
        add_key(&table, FACT_ARCHITECTURE);
        table_add(&table, STYLE_PLAIN, "%s", profile_architecture(profile));
    }
    if (profile_is_unfinished(profile)) {
        add_key(&table, "finished");
        table_add(&table, STYLE_WARM, "no: it was cut off, or still goes on");
    }
    add_times(&table, profile);
    add_tallies(&table, profile);
    AUTO_VEC label_key_vec keys = profile_label_keys(profile);
    AUTO_VEC buffer list = { 0 };
    vec_for_each (key, &keys)
        buffer_printf(&list, "%s%s", list.len ? ", " : "", *key);
    add_key(&table, "labels");
    table_add(&table, STYLE_PLAIN, "%s", list.len ? buffer_text(&list) : "none");
    vec_for_each (comment, &profile->comments) {
        add_key(&table, "comment");
        table_add(&table, STYLE_PLAIN, "%s", profile_text(profile, *comment));
    }
    table_print(&table, terminal);
}

static uint32_t default_metric(const struct profile *profile)
{
    uint32_t metric = 0;
    struct error unused;
    query_find_metric(profile, NULL, &metric, &unused);
    return metric;
}

static void print_metrics(const struct terminal *terminal, const struct profile *profile)
{
    AUTO_TABLE struct table table = { 0 };
    table_add_column(&table, "total", COLUMN_NUMBER);
    table_add_column(&table, "metric", COLUMN_TEXT);
    for (uint32_t i = 0; i < profile->metrics.len; i++) {
        const char *name = profile_text(profile, profile->metrics.items[i].name);
        const char *unit = profile_text(profile, profile->metrics.items[i].unit);
        table_add(&table, STYLE_PLAIN, "%s",
                  amount_format(profile_metric_total(profile, name), unit).text);
        table_add(&table, STYLE_PLAIN, "%s%s", name,
                  i == default_metric(profile) ? " (default)" : "");
    }
    fputc('\n', terminal->out);
    table_print(&table, terminal);
}

static void print_groups(const struct terminal *terminal, const struct selection *selection,
                         const char *key)
{
    AUTO_GROUPING struct grouping grouping = grouping_create(selection->profile, key);
    grouping_add_values(&grouping, selection);
    AUTO_VEC u32_vec ranked = grouping_ranked(&grouping);
    if (!ranked.len || (ranked.len == 1 && !grouping.groups.items[ranked.items[0]].labelled))
        return;
    struct scale scale = scale_for(selection->unit, selection->total);
    AUTO_TABLE struct table table = { 0 };
    table_add_amount_columns(&table, selection->metric_name);
    table_add_column(&table, key, COLUMN_NAME);
    table_add_column(&table, "", COLUMN_EXTRA);
    for (size_t i = 0; i < MIN(ranked.len, MOST_PROCESSES); i++) {
        const struct group *group = &grouping.groups.items[ranked.items[i]];
        table_add_amount(&table, &scale, group->value);
        table_add(&table, STYLE_PLAIN, "%s", group->name);
        table_add_bar(&table, terminal, group->value, selection->total);
    }
    fputc('\n', terminal->out);
    table_print(&table, terminal);
    if (ranked.len > MOST_PROCESSES)
        terminal_line(terminal, STYLE_DIM, "%d of %zu; 'auger top --by %s --limit 0' shows all.",
                      MOST_PROCESSES, ranked.len, key);
}

void report_info(const struct profile *profile, FILE *out)
{
    struct terminal terminal = terminal_open(out);
    print_facts(&terminal, profile);
    print_metrics(&terminal, profile);
    AUTO_SELECTION struct selection *selection = select_main_metric(profile);
    if (selection) {
        print_groups(&terminal, selection, LABEL_CATEGORY);
        print_groups(&terminal, selection, LABEL_PROCESS);
    }
    overview_print_warnings(&terminal, profile);
}

// Takes over `value`.
static void set_member(json_t *object, const char *key, json_t *value)
{
    json_t *name = json_text(key);
    json_object_set_new(object, json_string_value(name), value);
    json_decref(name);
}

static json_t *texts_json(const struct profile *profile, const str_id *texts, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_text(profile_text(profile, texts[i])));
    return array;
}

static json_t *warnings_json(const struct profile *profile)
{
    CLEANUP(string_vec_free) string_vec warnings = profile_warnings(profile);
    json_t *array = json_array();
    vec_for_each (warning, &warnings)
        json_array_append_new(array, json_text(*warning));
    return array;
}

static json_t *findings_json(const struct profile *profile)
{
    json_t *findings = json_array();
    vec_for_each (finding, &profile->attached.findings) {
        AUTO_FREE char *sentence = finding_sentence(profile, finding);
        json_t *amounts = json_array();
        for (size_t i = 0; i < FINDING_AMOUNTS; i++)
            json_array_append_new(amounts, json_integer(finding->amounts[i]));
        json_array_append_new(
            findings, json_pack("{so ss so so so so}", "code",
                                json_text(profile_text(profile, finding->code)), "severity",
                                finding->severity == SEVERITY_WARNING ? "warning" : "note",
                                "subject", json_text(profile_text(profile, finding->subject)),
                                "detail", json_text(profile_text(profile, finding->detail)),
                                "amounts", amounts, "text", json_text(sentence)));
    }
    return findings;
}

static json_t *metrics_json(const struct profile *profile)
{
    json_t *metrics = json_array();
    for (uint32_t i = 0; i < profile->metrics.len; i++) {
        const char *name = profile_text(profile, profile->metrics.items[i].name);
        const char *unit = profile_text(profile, profile->metrics.items[i].unit);
        json_array_append_new(metrics, json_pack("{so so sI sb}", "name", json_text(name), "unit",
                                                 json_text(unit), "total",
                                                 (json_int_t)profile_metric_total(profile, name),
                                                 "default", i == default_metric(profile)));
    }
    return metrics;
}

static json_t *label_json(const struct profile *profile, uint32_t label_set, const char *key)
{
    str_id id = strtab_find(&profile->strings, key);
    const struct label *label = id ? profile_find_label(profile, label_set, id) : NULL;
    if (!label)
        return json_null();
    return label->text ? json_text(profile_text(profile, label->text))
                       : json_integer(label->number);
}

static json_t *processes_json(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO_GROUPING struct grouping grouping = grouping_create(profile, LABEL_PROCESS);
    grouping_add_values(&grouping, selection);
    AUTO_VEC u32_vec ranked = grouping_ranked(&grouping);
    json_t *processes = json_array();
    vec_for_each (index, &ranked) {
        const struct group *group = &grouping.groups.items[*index];
        if (group->labelled)
            json_array_append_new(
                processes, json_pack("{so so so so sI}", "name", json_text(group->name), "pid",
                                     label_json(profile, group->label_set, LABEL_PID), "host",
                                     label_json(profile, group->label_set, LABEL_HOST), "rank",
                                     label_json(profile, group->label_set, LABEL_RANK), "value",
                                     (json_int_t)group->value));
    }
    return processes;
}

static void add_breakdowns(json_t *info, const struct profile *profile)
{
    AUTO_SELECTION struct selection *selection = select_main_metric(profile);
    AUTO_FREE int64_t *totals = selection ? category_totals(selection) : NULL;
    json_t *categories = json_object();
    for (size_t i = 0; selection && i < selection->categories.len; i++)
        if (totals[i] && *selection->categories.items[i])
            set_member(categories, selection->categories.items[i], json_integer(totals[i]));
    set_member(info, "metric", json_text(selection ? selection->metric_name : ""));
    set_member(info, "unit", json_text(selection ? selection->unit : ""));
    set_member(info, "total", json_integer(selection ? selection->total : 0));
    set_member(info, "categories", categories);
    set_member(info, "processes", selection ? processes_json(selection) : json_array());
}

json_t *report_info_json(const struct profile *profile)
{
    const struct attachments *attached = &profile->attached;
    json_t *facts = json_object(), *tallies = json_object(), *labels = json_array();
    vec_for_each (fact, &attached->facts)
        set_member(facts, profile_text(profile, fact->key),
                   json_text(profile_text(profile, fact->text)));
    if (profile_architecture(profile))
        set_member(facts, FACT_ARCHITECTURE, json_text(profile_architecture(profile)));
    for (size_t i = 0; is_recording(profile) && i < ARRAY_LEN(quality_tallies); i++)
        if (is_counted(profile, quality_tallies[i]))
            set_member(tallies, quality_tallies[i], json_integer(0));
    vec_for_each (tally, &attached->tallies)
        set_member(tallies, profile_text(profile, tally->key), json_integer(tally->count));
    AUTO_VEC label_key_vec keys = profile_label_keys(profile);
    vec_for_each (key, &keys)
        json_array_append_new(labels, json_text(*key));
    json_t *info = json_pack(
        "{so so sI sI sf so so so so}", "facts", facts, "tallies", tallies, "start_unix_ns",
        (json_int_t)profile->start_unix_ns, "duration_ns", (json_int_t)profile->duration_ns,
        "achieved_rate", round(achieved_rate(profile)), "metrics", metrics_json(profile), "labels",
        labels, "comments", texts_json(profile, profile->comments.items, profile->comments.len),
        "warnings", warnings_json(profile));
    add_breakdowns(info, profile);
    set_member(info, "findings", findings_json(profile));
    return info;
}

// Writes a row for each number or text, under a key such as `metrics.0.name`.
static void write_leaves(struct records *records, const char *path, json_t *value)
{
    const char *key;
    json_t *member;
    size_t index;
    json_object_foreach(value, key, member)
    {
        AUTO_FREE char *inner = xasprintf("%s%s%s", path, *path ? "." : "", key);
        write_leaves(records, inner, member);
    }
    json_array_foreach(value, index, member)
    {
        AUTO_FREE char *inner = xasprintf("%s.%zu", path, index);
        write_leaves(records, inner, member);
    }
    if (json_is_object(value) || json_is_array(value) || json_is_null(value))
        return;
    AUTO_FREE char *number = json_dumps(value, JSON_ENCODE_ANY);
    records_text(records, path);
    records_text(records, json_is_string(value) ? json_string_value(value) : number);
}

void report_info_data(const struct profile *profile, enum output_format format, FILE *out)
{
    json_t *info = report_info_json(profile);
    if (format == OUTPUT_JSON) {
        json_dumpf(info, out, JSON_INDENT(2));
        fputc('\n', out);
    } else {
        struct records records = records_begin(out, format, "key,value", NULL);
        write_leaves(&records, "", info);
        records_end(&records);
    }
    json_decref(info);
}
