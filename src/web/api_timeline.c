// The route about time. It sends the rows that are on screen: a process, and under an open one its
// threads, markers and counters.
#include "base/text.h"
#include "os/clock.h"
#include "query/group_aliases.h"
#include "query/subset.h"
#include "query/tracks.h"
#include "web/annotations.h"
#include "web/api.h"

// A child of a program's start-up has less than this.
#define SHORTEST_MAIN_NS (10 * NS_PER_MS)

enum row_kind {
    ROW_PROCESS,
    ROW_THREAD,
    ROW_MARKERS,
    ROW_COUNTER
};

struct timeline_row {
    enum row_kind kind;
    const struct track *track; // of the process or thread that it is, or that it belongs to
    uint64_t owner;            // of its markers or curves
    const struct curve *curve;
    bool open;
};

struct chart {
    const parameter_vec *parameters;
    const struct selection *selection;
    struct time_window window;
    struct tracks processes, threads;
    struct tracks lit_processes, lit_threads; // the samples with the selected or matched frames
    struct annotations annotations;
    VEC(struct timeline_row) rows;
    size_t left_out; // processes
};

static void chart_deinit(struct chart *chart)
{
    struct tracks *all[] = { &chart->processes, &chart->threads, &chart->lit_processes,
                             &chart->lit_threads };
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        if (all[i]->bucket_ns)
            tracks_deinit(all[i]);
    annotations_deinit(&chart->annotations);
    vec_free(&chart->rows);
}

// A lone process starts open.
static bool is_open(const struct chart *chart, const struct track *process)
{
    AUTO_FREE char *id = xasprintf(LABEL_PROCESS "=%s", process->name);
    return parameter_has_value(chart->parameters, "toggle", id) !=
           (chart->processes.tracks.len == 1);
}

static uint32_t process_group(const struct chart *chart, uint32_t label_set)
{
    return chart->processes.grouping.group_of_set[label_set];
}

// By label set, whether its process is open. NULL when none is.
static bool *open_label_sets(const struct chart *chart)
{
    AUTO_FREE bool *open_groups = xcalloc(chart->processes.grouping.groups.len, sizeof(bool));
    bool any = false;
    vec_for_each (process, &chart->processes.tracks)
        any |= open_groups[process_group(chart, process->label_set)] = is_open(chart, process);
    if (!any)
        return NULL;
    size_t count = chart->selection->profile->label_sets.len;
    bool *open_sets = xcalloc(count, sizeof *open_sets);
    for (uint32_t set = 0; set < count; set++)
        open_sets[set] =
            process_group(chart, set) != GROUP_NONE && open_groups[process_group(chart, set)];
    return open_sets;
}

static void compute_tracks(struct chart *chart, const bool *lit_frames, int64_t from_ns,
                           int64_t to_ns, size_t bins)
{
    chart->processes = tracks_compute(chart->selection, LABEL_PROCESS, from_ns, to_ns, bins);
    chart->window = (struct time_window){ chart->processes.from_ns, chart->processes.bucket_ns,
                                          chart->processes.bucket_count };
    AUTO_FREE bool *open_sets = open_label_sets(chart);
    if (open_sets) {
        AUTO_SUBSET struct selection open = selection_with_label_sets(chart->selection, open_sets);
        chart->threads = tracks_compute(&open, LABEL_THREAD, from_ns, to_ns, bins);
    }
    if (!lit_frames)
        return;
    AUTO_SUBSET struct selection lit = selection_with_frames(chart->selection, lit_frames);
    chart->lit_processes = tracks_compute(&lit, LABEL_PROCESS, from_ns, to_ns, bins);
    if (open_sets) {
        AUTO_SUBSET struct selection open = selection_with_label_sets(&lit, open_sets);
        chart->lit_threads = tracks_compute(&open, LABEL_THREAD, from_ns, to_ns, bins);
    }
}

static void list_markers(struct chart *chart, const struct track *track, uint64_t owner)
{
    if (owner && u64_map_find(&chart->annotations.marked, owner))
        vec_push(&chart->rows,
                 (struct timeline_row){ .kind = ROW_MARKERS, .track = track, .owner = owner });
}

static void list_contents(struct chart *chart, const struct track *process, uint64_t owner)
{
    vec_for_each (thread, &chart->threads.tracks) {
        if (process_group(chart, thread->label_set) != process_group(chart, process->label_set))
            continue;
        if (chart->threads.grouping.groups
                .items[chart->threads.grouping.group_of_set[thread->label_set]]
                .labelled)
            vec_push(&chart->rows, (struct timeline_row){ .kind = ROW_THREAD, .track = thread });
        if (owner)
            list_markers(chart, thread, chart->annotations.thread_of_set[thread->label_set]);
    }
    vec_for_each (curve, &chart->annotations.curves)
        if (owner && curve->process == owner)
            vec_push(&chart->rows, (struct timeline_row){
                                       .kind = ROW_COUNTER, .track = process, .curve = curve });
}

static void list_process(struct chart *chart, const struct track *process, uint64_t owner)
{
    bool open = is_open(chart, process);
    vec_push(&chart->rows, (struct timeline_row){ ROW_PROCESS, process, owner, NULL, open });
    if (open)
        list_contents(chart, process, owner);
    else
        list_markers(chart, process, owner);
}

struct rank_order {
    const struct chart *chart;
    const str_id *ranks;
};

// Processes with a rank come first and in its order, which their pids need not have.
static int compare_ranks(const void *left, const void *right, void *context)
{
    const struct rank_order *order = context;
    const struct profile *profile = order->chart->selection->profile;
    uint32_t a = process_group(order->chart, ((const struct track *)left)->label_set);
    uint32_t b = process_group(order->chart, ((const struct track *)right)->label_set);
    return COMPARE(!order->ranks[a], !order->ranks[b])
               ?: strverscmp(profile_text(profile, order->ranks[a]),
                             profile_text(profile, order->ranks[b]))
               ?: COMPARE(a, b);
}

static bool is_left_out(const struct chart *chart, const struct track *process)
{
    return parameter_is_on(chart->parameters, "main") &&
           text_equal(chart->selection->unit, UNIT_NANOSECONDS) &&
           process->total < SHORTEST_MAIN_NS;
}

static void list_rows(struct chart *chart)
{
    AUTO_FREE str_id *ranks = grouping_ranks(&chart->processes.grouping, chart->selection->profile);
    if (chart->processes.tracks.len)
        qsort_r(chart->processes.tracks.items, chart->processes.tracks.len, sizeof(struct track),
                compare_ranks, &(struct rank_order){ chart, ranks });
    // A process that execs has a track for each program. The busiest gets the markers and curves.
    struct u64_map busiest = { 0 };
    vec_for_each (process, &chart->processes.tracks) {
        uint64_t owner = chart->annotations.process_of_set[process->label_set];
        const struct track *best = u64_map_pointer(&busiest, owner);
        if (!best || process->total > best->total)
            *u64_map_slot(&busiest, owner) = (uintptr_t)process;
    }
    // Short-lived helpers come last, so that they do not push the workers out of sight.
    int64_t least = 0;
    vec_for_each (process, &chart->processes.tracks)
        least = MAX(least, process->total / 100);
    for (int minor = 0; minor < 2; minor++) {
        vec_for_each (process, &chart->processes.tracks) {
            uint64_t owner = chart->annotations.process_of_set[process->label_set];
            bool is_minor =
                process->total < least && !ranks[process_group(chart, process->label_set)];
            if (is_minor == minor && is_minor && is_left_out(chart, process))
                chart->left_out++;
            else if (is_minor == minor)
                list_process(chart, process,
                             u64_map_pointer(&busiest, owner) == process ? owner : 0);
        }
    }
    u64_map_deinit(&busiest);
}

// The sum of the tracks with that name, or of all.
static int64_t *sum_tracks(const struct chart *chart, const struct tracks *tracks, const char *name)
{
    size_t count = chart->window.bins * chart->processes.category_count;
    int64_t *sums = xcalloc(count, sizeof *sums);
    vec_for_each (track, &tracks->tracks)
        for (size_t i = 0, wanted = !name || text_equal(track->name, name); wanted && i < count;
             i++)
            sums[i] = value_sum(sums[i], track->values[i]);
    return sums;
}

static int64_t bin_total(const struct chart *chart, const int64_t *values, size_t bin)
{
    int64_t total = 0;
    for (size_t i = 0; i < chart->processes.category_count; i++)
        total = value_sum(total, values[bin * chart->processes.category_count + i]);
    return total;
}

static void add_series(json_t *row, const struct chart *chart, const struct tracks *tracks,
                       const struct tracks *lit, const char *name)
{
    size_t width = chart->processes.category_count;
    AUTO_FREE int64_t *values = sum_tracks(chart, tracks, name);
    AUTO_FREE int64_t *lit_values = sum_tracks(chart, lit, name);
    for (size_t category = 0; category < width; category++) {
        bool any = false;
        for (size_t bin = 0; bin < chart->window.bins; bin++)
            any |= values[bin * width + category] != 0;
        if (!any)
            continue;
        json_t *series = json_array(), *highlight = json_array();
        for (size_t bin = 0; bin < chart->window.bins; bin++) {
            json_array_append_new(series, json_integer(values[bin * width + category]));
            if (lit->bucket_ns)
                json_array_append_new(highlight, json_integer(lit_values[bin * width + category]));
        }
        json_array_append_new(json_object_get(row, "series"),
                              json_pack("{so so so}", "category",
                                        api_text(chart->selection->categories.items[category]),
                                        "values", series, "highlight", highlight));
    }
    int64_t peak = 0;
    for (size_t bin = 0; bin < chart->window.bins; bin++) {
        peak = MAX(peak, bin_total(chart, values, bin));
        if (lit->bucket_ns)
            json_array_append_new(json_object_get(row, "highlight"),
                                  json_integer(bin_total(chart, lit_values, bin)));
    }
    json_object_set_new(row, "peak", json_integer(peak));
}

static json_t *empty_row(const char *kind, const char *id, const char *name, int64_t total)
{
    return json_pack("{ss so so ss sb sI si s[] s[] s[] s[]}", "kind", kind, "id", api_text(id),
                     "name", api_text(name), "detail", "", "open", false, "total", json_int(total),
                     "peak", 0, "series", "highlight", "curves", "markers");
}

static void add_curve(json_t *row, const struct chart *chart, const struct curve *curve)
{
    json_array_append_new(json_object_get(row, "curves"),
                          annotations_curve(&chart->annotations, curve, &chart->window));
}

static json_t *process_json(const struct chart *chart, const struct timeline_row *row)
{
    const struct profile *profile = chart->selection->profile;
    AUTO_FREE char *id = xasprintf(LABEL_PROCESS "=%s", row->track->name);
    json_t *result = empty_row("process", id, row->track->name, row->track->total);
    json_object_set_new(result, "detail", api_process_detail(profile, row->track->label_set));
    json_object_set_new(result, "open", json_boolean(row->open));
    add_series(result, chart, &chart->processes, &chart->lit_processes, row->track->name);
    vec_for_each (curve, &chart->annotations.curves)
        if (row->owner && !row->open && curve->process == row->owner &&
            text_equal(profile_text(profile, curve->unit), UNIT_BYTES))
            add_curve(result, chart, curve);
    return result;
}

static json_t *row_json(const struct chart *chart, const struct timeline_row *row)
{
    json_t *result = NULL;
    if (row->kind == ROW_PROCESS) {
        result = process_json(chart, row);
    } else if (row->kind == ROW_THREAD) {
        AUTO_FREE char *id = xasprintf(LABEL_THREAD "=%s", row->track->name);
        result = empty_row("thread", id, row->track->name, row->track->total);
        add_series(result, chart, &chart->threads, &chart->lit_threads, row->track->name);
    } else if (row->kind == ROW_MARKERS) {
        result = empty_row("markers", "", "Regions", 0);
        json_object_set_new(result, "markers",
                            annotations_markers(&chart->annotations, row->owner, &chart->window));
    } else {
        result =
            empty_row("counter", "", profile_text(chart->selection->profile, row->curve->name), 0);
        add_curve(result, chart, row->curve);
    }
    return result;
}

static json_t *chart_json(const struct chart *chart, size_t first, size_t count)
{
    const struct selection *selection = chart->selection;
    int64_t in_window = 0;
    vec_for_each (process, &chart->processes.tracks)
        in_window = value_sum(in_window, process->total);
    json_t *all = empty_row("all", "", "All", in_window), *rows = json_array();
    add_series(all, chart, &chart->processes, &chart->lit_processes, NULL);
    json_object_set_new(all, "markers",
                        annotations_markers(&chart->annotations, 0, &chart->window));
    for (size_t i = first; i < MIN(first + count, chart->rows.len); i++)
        json_array_append_new(rows, row_json(chart, &chart->rows.items[i]));
    return json_pack("{sI so so sI sI sI sI sI so so}", "left_out", json_int(chart->left_out),
                     "metric", api_text(selection->metric_name), "unit", api_text(selection->unit),
                     "from_ns", json_int(chart->window.from_ns), "bin_ns",
                     json_int(chart->window.bin_ns), "bins", json_int(chart->window.bins), "first",
                     json_int(first), "count", json_int(chart->rows.len), "all", all, "tracks",
                     rows);
}

// The timeline is where a time and tracks are chosen, so those two filters do not apply to it. A
// metric that has no times, such as the bytes in use at the end, gives way to one that has.
static struct web_view *timeline_view(const struct question *question, struct error *error)
{
    const struct profile *profile = question->workspace->profile;
    const char *name = parameter_text(question->parameters, "metric");
    uint32_t metric = 0;
    if (!query_find_metric(profile, *name ? name : NULL, &metric, error))
        return NULL;
    AUTO_VEC parameter_vec filters = { 0 };
    vec_for_each (parameter, question->parameters)
        if (!text_equal(parameter->name, "time") && !text_equal(parameter->name, "track"))
            vec_push(&filters, *parameter);
    if (!profile_has_timeline(profile, metric) && profile_find_metric(profile, METRIC_CPU) >= 0)
        vec_push(&filters, (struct parameter){ "metric", METRIC_CPU });
    return workspace_view(question->workspace, &filters, error);
}

json_t *api_timeline(const struct question *question, struct error *error)
{
    const parameter_vec *parameters = question->parameters;
    const struct profile *profile = question->workspace->profile;
    const char *window = parameter_text(parameters, "window");
    int64_t bins = 500, first = 0, count = 20;
    AUTO_QUERY struct query span = QUERY_DEFAULTS;
    if (!parameter_integer(parameters, "bins", 1, 4000, &bins, error) ||
        !parameter_integer(parameters, "first", 0, INT32_MAX, &first, error) ||
        !parameter_integer(parameters, "count", 0, 200, &count, error) ||
        (*window && !query_set(&span, "time", window, error)))
        return NULL;
    struct web_view *view = timeline_view(question, error);
    if (!view)
        return NULL;
    AUTO_SEARCH struct search search = view_search(view, parameter_text(parameters, "search"));
    uint32_t selected =
        *search.text ? 0 : view_find_frame(view, parameter_text(parameters, "function"));
    search.matches[selected] = selected != 0;

    CLEANUP(chart_deinit)
    struct chart chart = { .parameters = parameters,
                           .selection = view->selection,
                           .annotations = annotations_create(profile) };
    int64_t to_ns = MAX(MIN(span.to_ns, profile_end_ns(profile)), 1);
    compute_tracks(&chart, *search.text || selected ? search.matches : NULL,
                   span.from_ns < to_ns ? span.from_ns : 0, to_ns, (size_t)bins);
    list_rows(&chart);
    return chart_json(&chart, (size_t)first, (size_t)count);
}
