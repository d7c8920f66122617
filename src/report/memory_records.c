// `auger memory` as CSV and JSON.
#include "report/memory.h"

#define COLUMNS "kind,name,at_peak,at_end,bytes_per_second,process,pid,type,holder,file,line"

static json_t *moment_json(const struct memory_record *record, bool with_parts)
{
    json_t *parts = json_object();
    for (int part = 0; with_parts && part <= MEMORY_PART_COUNT; part++)
        json_object_set_new(parts, memory_part_names[part].key,
                            json_integer(memory_part_bytes(record, part)));
    return json_pack("{sI sI so}", "time_ns", (json_int_t)record->time_ns, "resident",
                     (json_int_t)record->resident, "parts", parts);
}

static json_t *process_json(const struct profile *profile, const struct resident *resident)
{
    AUTO_VEC buffer name = { 0 };
    resident_describe(profile, resident, &name);
    json_t *curve = json_array();
    vec_for_each (point, &resident->curve)
        json_array_append_new(
            curve, json_pack("[II]", (json_int_t)point->time_ns, (json_int_t)point->value));
    bool with_parts = resident_has_parts(resident);
    return json_pack("{so sI so so so}", "name", json_text(buffer_text(&name)), "pid",
                     (json_int_t)resident_pid(profile, resident), "peak",
                     moment_json(&resident->peak, with_parts), "end",
                     moment_json(&resident->end, with_parts), "curve", curve);
}

json_t *memory_heading(const struct profile *profile, const struct memory_report *report)
{
    json_t *processes = json_array(), *notes = json_array();
    vec_for_each (resident, &report->residents.processes)
        json_array_append_new(processes, process_json(profile, resident));
    vec_for_each (note, &report->notes)
        json_array_append_new(notes, json_text(*note));
    const struct memory_record *tree = &report->residents.tree;
    return json_pack(
        "{ss so so so}", "unit", UNIT_BYTES, "notes", notes, "processes", processes, "tree_peak",
        residents_have_tree(&report->residents) ? moment_json(tree, memory_explained(tree->parts))
                                                : json_null());
}

static void skip_fields(struct records *records, int count)
{
    while (count--)
        records_absent(records);
}

static void write_optional(struct records *records, bool is_known, int64_t value)
{
    if (is_known)
        records_integer(records, value);
    else
        records_absent(records);
}

// `end` is NULL for the whole tree, which has no pid either.
static void write_process(struct records *records, const char *name, int64_t pid,
                          const struct memory_record *peak, const struct memory_record *end,
                          bool with_parts)
{
    for (int part = -1; part <= (with_parts ? MEMORY_PART_COUNT : -1); part++) {
        records_text(records, !end       ? (part < 0 ? "tree" : "tree_part")
                              : part < 0 ? "process"
                                         : "part");
        records_text(records, part < 0 ? "resident" : memory_part_names[part].key);
        records_integer(records, part < 0 ? peak->resident : memory_part_bytes(peak, part));
        write_optional(records, end,
                       !end       ? 0
                       : part < 0 ? end->resident
                                  : memory_part_bytes(end, part));
        records_absent(records);
        records_text(records, name);
        write_optional(records, end, pid);
        skip_fields(records, 4);
    }
}

static void write_name(struct records *records, const char *name)
{
    if (name)
        records_text(records, name);
    else
        records_absent(records);
}

static void write_keeper(struct records *records, const struct keepers *keepers, const char *kind,
                         const struct keeper *keeper)
{
    const struct frame *frame = &keepers->selection->frames.items[keeper->frame];
    records_text(records, kind);
    records_text(records, keeper->name);
    write_optional(records, keepers->has_peak, keeper->at_peak);
    records_integer(records, keeper->at_end);
    write_optional(records, keeper->bytes_per_second, keeper->bytes_per_second);
    skip_fields(records, 2);
    write_name(records, keeper->type);
    write_name(records, keeper->holder);
    if (keeper->frame)
        records_place(records, frame->file, frame->line);
    else
        skip_fields(records, 2);
}

void memory_write_records(const struct view_request *request, const struct memory_report *report)
{
    static const char *const kinds[] = {
        [KEEPER_LINE] = "line", [KEEPER_TYPE] = "type", [KEEPER_HOLDER] = "holder"
    };
    const struct profile *profile = request->profile;
    if (request->format == OUTPUT_CSV)
        vec_for_each (note, &report->notes)
            request->note(*note);
    struct records records = records_begin(request->terminal.out, request->format, COLUMNS,
                                           memory_heading(profile, report));
    const struct memory_record *tree = &report->residents.tree;
    if (residents_have_tree(&report->residents))
        write_process(&records, "all", 0, tree, NULL, memory_explained(tree->parts));
    vec_for_each (resident, &report->residents.processes) {
        AUTO_VEC buffer name = { 0 };
        resident_describe(profile, resident, &name);
        write_process(&records, buffer_text(&name), resident_pid(profile, resident),
                      &resident->peak, &resident->end, resident_has_parts(resident));
    }
    for (int kind = 0; kind < KEEPER_KINDS; kind++) {
        const keeper_vec *keepers = &report->keepers.of_kind[kind];
        for (size_t i = 0; i < MIN(keepers->len, view_limit(request, 0)); i++)
            write_keeper(&records, &report->keepers, kinds[kind], &keepers->items[i]);
    }
    records_end(&records);
}
