// The route about where the memory went, as `auger memory` tells it. In a comparison, of the new
// profile.
#include "query/peers.h"
#include "report/memory.h"
#include "web/api.h"

enum {
    MOST_PROCESSES = 32,
    MOST_KEEPERS = 100
};

static json_t *parts_json(void)
{
    json_t *parts = json_array();
    for (int part = 0; part <= MEMORY_PART_COUNT; part++)
        json_array_append_new(parts, json_pack("{ss ss}", "key", memory_part_names[part].key,
                                               "title", memory_part_names[part].title));
    return parts;
}

// Pairs of a time and the bytes that one of the process's counters had then.
static json_t *curve_json(const struct profile *profile, const struct resident *resident,
                          const char *counter)
{
    str_id name = strtab_find(&profile->strings, counter);
    uint64_t process = process_key(profile, resident->label_set);
    json_t *curve = json_array();
    vec_for_each (point, &profile->attached.counters)
        if (name && point->name == name && point->unit && point->value >= 0 &&
            point->value <= (double)MEMORY_MOST_BYTES &&
            process_key(profile, point->label_set) == process)
            json_array_append_new(
                curve, json_pack("[II]", json_int(point->time_ns), json_int(point->value)));
    return curve;
}

// A curve for each part. One that lacks a time that another has is 0 then.
static json_t *part_curves_json(const struct profile *profile, const struct resident *resident)
{
    json_t *curves = json_object();
    for (int part = 0; part < MEMORY_PART_COUNT; part++) {
        AUTO_FREE char *counter = xasprintf(COUNTER_RSS_PART "%d", part);
        json_object_set_new(curves, memory_part_names[part].key,
                            curve_json(profile, resident, counter));
    }
    return curves;
}

static json_t *keeper_json(const struct keepers *keepers, const struct keeper *keeper)
{
    const struct selection *selection = keepers->selection;
    const struct frame *frame = &selection->frames.items[keeper->frame];
    struct key_text key = { "" };
    if (frame->function && *frame->file)
        key = frame_key_text(frame_key_of_function(selection->profile, frame->function));
    return json_pack("{so so sI ss so so sI sI sI}", "name", api_text(keeper->name), "file",
                     api_text(frame->file), "line", json_int(frame->line), "key", key.text, "type",
                     api_text(keeper->type), "holder", api_text(keeper->holder), "at_peak",
                     json_int(keeper->at_peak), "at_end", json_int(keeper->at_end),
                     "bytes_per_second", json_int(keeper->bytes_per_second));
}

static json_t *keepers_json(const struct keepers *keepers, enum keeper_kind kind)
{
    json_t *rows = json_array();
    vec_for_each (keeper, &keepers->of_kind[kind])
        if (json_array_size(rows) < MOST_KEEPERS)
            json_array_append_new(rows, keeper_json(keepers, keeper));
    return rows;
}

json_t *api_memory(const struct question *question, struct error *error)
{
    const struct profile *profile = question->workspace->profile;
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    if (!query_from_parameters(question->parameters, &query, error))
        return NULL;
    query.granularity = GRANULARITY_LINES;
    CLEANUP(memory_report_deinit) struct memory_report report;
    if (!memory_report_init(&report, profile, &query, error))
        return NULL;
    json_t *answer = memory_heading(profile, &report);
    json_t *processes = json_object_get(answer, "processes");
    size_t count = MIN(residents_count_large(&report.residents), MOST_PROCESSES);
    while (json_array_size(processes) > count)
        json_array_remove(processes, json_array_size(processes) - 1);
    for (size_t i = 0; i < count; i++) {
        const struct resident *resident = &report.residents.processes.items[i];
        json_t *process = json_array_get(processes, i);
        json_object_set_new(process, "heap_curve",
                            curve_json(profile, resident, COUNTER_LIVE_BYTES));
        json_object_set_new(process, "part_curves", part_curves_json(profile, resident));
    }
    const struct keepers *keepers = &report.keepers;
    json_object_update_new(answer,
                           json_pack("{so so so so sI sI}", "parts", parts_json(), "lines",
                                     keepers_json(keepers, KEEPER_LINE), "types",
                                     keepers_json(keepers, KEEPER_TYPE), "holders",
                                     keepers_json(keepers, KEEPER_HOLDER), "peak_total",
                                     json_int(keepers->peak_total), "end_total",
                                     json_int(keepers->selection ? keepers->selection->total : 0)));
    return answer;
}
