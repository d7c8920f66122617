// The view of labels and their values: `tags`.
#include "base/text.h"
#include "query/groups.h"
#include "report/cells.h"
#include "report/views.h"

enum {
    USUAL_VALUES = 10
};

static void write_tag(struct records *records, const struct selection *selection, const char *key,
                      const char *value, int64_t total, const struct region_total *region)
{
    records_text(records, key);
    records_text(records, value);
    records_integer(records, total);
    records_percent(records, total, selection->total);
    if (!region) {
        for (int i = 0; i < 3; i++)
            records_absent(records);
        return;
    }
    records_integer(records, region->count);
    records_integer(records, region->total_ns);
    records_integer(records, region->count > 0 ? region->total_ns / region->count : 0);
}

// A region too short for any sample is still a row.
static void write_key(struct records *records, const struct selection *selection, const char *key,
                      size_t limit)
{
    const struct profile *profile = selection->profile;
    const struct region_total *regions = profile->attached.regions.items;
    size_t region_count = text_equal(key, LABEL_REGION) ? profile->attached.regions.len : 0;
    CLEANUP(u64_map_deinit) struct u64_map unwritten = { 0 };
    for (size_t i = 0; i < region_count; i++)
        *u64_map_slot(&unwritten, regions[i].name) = (uintptr_t)&regions[i];
    AUTO_VEC label_total_vec totals = label_totals(selection, key);
    AUTO_VEC buffer value = { 0 };
    for (size_t i = 0; i < totals.len && limit; i++, limit--) {
        const struct label *label = totals.items[i].label;
        value.len = 0;
        label_describe(profile, label, &value);
        write_tag(records, selection, key, buffer_text(&value), totals.items[i].value,
                  u64_map_pointer(&unwritten, label->text));
        u64_map_remove(&unwritten, label->text);
    }
    for (size_t i = 0; i < region_count && limit; i++) {
        if (u64_map_find(&unwritten, regions[i].name)) {
            write_tag(records, selection, key, profile_text(profile, regions[i].name), 0,
                      &regions[i]);
            limit--;
        }
    }
}

static void write_tags(const struct view_request *request, const struct selection *selection,
                       const label_key_vec *keys)
{
    struct records records =
        view_begin_records(request, selection, "key,value,total,percent,count,total_ns,mean_ns");
    size_t limit = view_limit(request, USUAL_VALUES);
    vec_for_each (key, keys)
        if (!text_equal(*key, LABEL_REGION))
            write_key(&records, selection, *key, limit);
    write_key(&records, selection, LABEL_REGION, limit);
    records_end(&records);
}

static void print_key(const struct view_request *request, const struct selection *selection,
                      const char *key, bool *follows)
{
    AUTO_VEC label_total_vec totals = label_totals(selection, key);
    struct scale scale = scale_for(selection->unit, selection->total);
    size_t shown = MIN(totals.len, view_limit(request, USUAL_VALUES));
    AUTO_TABLE struct table table = { 0 };
    table_add_amount_columns(&table, selection->metric_name);
    table_add_column(&table, key, COLUMN_NAME);
    table_add_column(&table, "", COLUMN_EXTRA);
    for (size_t i = 0; i < shown; i++) {
        AUTO_VEC buffer value = { 0 };
        label_describe(selection->profile, totals.items[i].label, &value);
        table_add_amount(&table, &scale, totals.items[i].value);
        table_add(&table, STYLE_PLAIN, "%s", buffer_text(&value));
        table_add_bar(&table, &request->terminal, totals.items[i].value, selection->total);
    }
    if (shown && *follows)
        fputc('\n', request->terminal.out);
    *follows |= shown > 0;
    table_print(&table, &request->terminal);
    view_print_remainder(request, shown, totals.len, "values");
}

static int longer_first(const void *left, const void *right)
{
    const struct region_total *a = left, *b = right;
    return a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns)
                                      : COMPARE(a->name, b->name);
}

static void print_regions(const struct view_request *request, bool follows)
{
    const struct profile *profile = request->profile;
    AUTO_VEC VEC(struct region_total) regions = { 0 };
    vec_append(&regions, profile->attached.regions.items, profile->attached.regions.len);
    vec_sort(&regions, longer_first);
    size_t shown = MIN(regions.len, view_limit(request, USUAL_VALUES));
    AUTO_TABLE struct table table = { 0 };
    table_add_column(&table, "count", COLUMN_NUMBER);
    table_add_column(&table, "total time", COLUMN_NUMBER);
    table_add_column(&table, "mean time", COLUMN_NUMBER);
    table_add_column(&table, "region, over the whole run", COLUMN_NAME);
    for (size_t i = 0; i < shown; i++) {
        struct region_total region = regions.items[i];
        int64_t mean_ns = region.count > 0 ? region.total_ns / region.count : 0;
        table_add(&table, STYLE_PLAIN, "%s", amount_format(region.count, UNIT_COUNT).text);
        table_add(&table, STYLE_PLAIN, "%s", amount_format(region.total_ns, UNIT_NANOSECONDS).text);
        table_add(&table, STYLE_PLAIN, "%s", amount_format(mean_ns, UNIT_NANOSECONDS).text);
        table_add(&table, STYLE_PLAIN, "%s", profile_text(profile, region.name));
    }
    if (shown && follows)
        fputc('\n', request->terminal.out);
    table_print(&table, &request->terminal);
    view_print_remainder(request, shown, regions.len, "regions");
}

bool report_tags(const struct view_request *request, struct error *error)
{
    AUTO_SELECTION struct selection *selection =
        selection_create(request->profile, request->query, error);
    if (!selection)
        return false;
    AUTO_VEC label_key_vec keys = profile_label_keys(request->profile);
    if (!keys.len && selection->entries.len)
        vec_push(&selection->notes, xstrdup("The profile's samples have no labels."));
    if (request->format != OUTPUT_TEXT) {
        write_tags(request, selection, &keys);
        return true;
    }
    print_heading(&request->terminal, selection);
    bool has_table = false;
    vec_for_each (key, &keys)
        print_key(request, selection, *key, &has_table);
    print_regions(request, has_table);
    print_notes(&request->terminal, selection);
    return true;
}
