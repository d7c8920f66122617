// The view of imbalance: `ranks`.
#include "base/text.h"
#include "query/imbalance.h"
#include "report/cells.h"
#include "report/views.h"

enum {
    USUAL_MEMBERS = 32
};

static void skip_fields(struct records *records, int count)
{
    while (count--)
        records_absent(records);
}

static void write_spread(struct records *records, const struct imbalance *imbalance,
                         const struct spread *spread)
{
    const struct frame *frame = &imbalance->selection->frames.items[spread->frame];
    records_text(records, spread->frame ? "function" : "total");
    records_text(records, frame->name);
    skip_fields(records, 3);
    records_integer(records, spread->least);
    records_integer(records, spread->mean);
    records_integer(records, spread->most);
    records_text(records, imbalance->members.items[spread->slowest].name);
    records_integer(records, spread->saving);
    records_place(records, frame->file, frame->line);
    skip_fields(records, 2);
}

static void write_imbalance(const struct view_request *request, const struct imbalance *imbalance)
{
    struct records records = view_begin_records_with(
        request, imbalance->selection,
        "kind,name,computing,communication,idle,min,mean,max,slowest,saving,file,line,peer,"
        "compared",
        json_pack("{so sb sI sb}", "by", json_text(imbalance->key), "idle_is_estimated",
                  imbalance->idle_is_estimated, "peers", (json_int_t)imbalance->peer_count,
                  "balanced", imbalance->is_balanced));
    vec_for_each (member, &imbalance->members) {
        records_text(&records, imbalance->key);
        records_text(&records, member->name);
        records_integer(&records, member->computing);
        records_integer(&records, member->communication);
        records_integer(&records, member->idle);
        skip_fields(&records, 7);
        records_flag(&records, member->is_peer);
        records_integer(&records, member->compared);
    }
    if (imbalance->members.len)
        write_spread(&records, imbalance, &imbalance->overall);
    vec_for_each (spread, &imbalance->spreads)
        write_spread(&records, imbalance, spread);
    records_end(&records);
}

static int busier_first(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    if (a->is_peer != b->is_peer)
        return b->is_peer - a->is_peer;
    return a->computing != b->computing ? COMPARE(b->computing, a->computing)
                                        : strverscmp(a->name, b->name);
}

static bool compares_all_computing(const struct imbalance *imbalance)
{
    vec_for_each (member, &imbalance->members)
        if (member->compared != member->computing)
            return false;
    return true;
}

// Only time is spent computing, communicating or idle.
static void add_activities(struct table *table, const struct imbalance *imbalance,
                           const struct member *member, struct scale scale)
{
    int64_t values[] = { member->computing, member->communication, member->idle };
    int64_t own_total = value_sum(values[0], value_sum(values[1], values[2]));
    if (!imbalance->is_time) {
        table_add(table, STYLE_PLAIN, "%s", scale_format(&scale, own_total).text);
        table_skip(table, 2 * ARRAY_LEN(values) - 1);
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        table_add(table, STYLE_PLAIN, "%s", scale_format(&scale, values[i]).text);
        table_add(table, STYLE_DIM, "%.1f%%", value_percent(values[i], own_total));
    }
}

static void print_members(const struct view_request *request, const struct imbalance *imbalance,
                          struct scale scale)
{
    AUTO_VEC VEC(struct member) members = { 0 };
    vec_append(&members, imbalance->members.items, imbalance->members.len);
    size_t shown = request->query->limit ? MIN(members.len, USUAL_MEMBERS) : members.len;
    if (shown < members.len)
        vec_sort(&members, busier_first);
    AUTO_TABLE struct table table = { 0 };
    table_add_column(&table, imbalance->key, COLUMN_NAME);
    const char *titles[] = { imbalance->is_time ? "computing" : imbalance->selection->metric_name,
                             "communication", "idle" };
    for (size_t i = 0; i < ARRAY_LEN(titles); i++) {
        table_add_column(&table, titles[i], COLUMN_NUMBER);
        table_add_column(&table, "", COLUMN_NUMBER);
    }
    table_add_column(&table, "compared", COLUMN_NUMBER);
    table_add_column(&table, "", COLUMN_EXTRA);
    bool compares_all = compares_all_computing(imbalance);
    for (size_t i = 0; i < shown; i++) {
        const struct member *member = &members.items[i];
        enum style style = member->compared == imbalance->overall.most ? STYLE_BOLD : STYLE_PLAIN;
        table_add(&table, member->is_peer ? style : STYLE_DIM, "%s", member->name);
        add_activities(&table, imbalance, member, scale);
        if (!member->is_peer)
            table_add(&table, STYLE_DIM, "no");
        else
            table_add(&table, STYLE_PLAIN, "%s",
                      compares_all ? "" : scale_format(&scale, member->compared).text);
        table_add_bar(&table, &request->terminal, member->compared, imbalance->overall.most);
    }
    table_print(&table, &request->terminal);
    view_print_remainder(request, shown, members.len, "are shown, the busiest");
    fputc('\n', request->terminal.out);
}

static void print_spreads(const struct view_request *request, const struct imbalance *imbalance,
                          struct scale scale)
{
    AUTO_TABLE struct table table = { 0 };
    table_add_amount_columns(&table, imbalance->is_time ? "saving" : "excess");
    table_add_column(&table, "min", COLUMN_NUMBER);
    table_add_column(&table, "mean", COLUMN_NUMBER);
    table_add_column(&table, "max", COLUMN_NUMBER);
    table_add_column(&table, imbalance->is_time ? "slowest" : "largest", COLUMN_NAME);
    table_add_frame_columns(&table, imbalance->selection);
    vec_for_each (spread, &imbalance->spreads) {
        table_add_amount(&table, &scale, spread->saving);
        table_add(&table, STYLE_PLAIN, "%s", scale_format(&scale, spread->least).text);
        table_add(&table, STYLE_PLAIN, "%s", scale_format(&scale, spread->mean).text);
        table_add(&table, STYLE_PLAIN, "%s", scale_format(&scale, spread->most).text);
        table_add(&table, STYLE_PLAIN, "%s", imbalance->members.items[spread->slowest].name);
        table_add_frame(&table, imbalance->selection, spread->frame, "", false);
    }
    table_print(&table, &request->terminal);
    view_print_remainder(request, imbalance->spreads.len, imbalance->frame_count,
                         granularity_noun(imbalance->selection->granularity, true));
}

static void add_verdict(const struct imbalance *imbalance, struct scale scale, buffer *out)
{
    const struct spread *overall = &imbalance->overall;
    const char *key = imbalance->key;
    bool is_time = imbalance->is_time;
    double percent = value_percent(overall->saving, overall->most);
    const char *title = imbalance->is_balanced ? "Balanced" : is_time ? "Slowest" : "Largest";
    buffer_printf(out, "%s: %s %s %s %s", title, key,
                  imbalance->members.items[overall->slowest].name, is_time ? "computes for" : "has",
                  scale_format(&scale, overall->most).text);
    if (imbalance->peer_count < 2) {
        buffer_printf(out, ". No other %s shares its work, so there is nothing to compare.", key);
        return;
    }
    buffer_printf(out, "; the mean is %s.", scale_format(&scale, overall->mean).text);
    if (!imbalance->is_balanced)
        buffer_printf(out, " %s %s (%.1f%%).", is_time ? "Balance would save" : "The excess is",
                      scale_format(&scale, overall->saving).text, percent);
}

static void print_imbalance(const struct view_request *request, const struct imbalance *imbalance)
{
    struct scale scale = scale_for(imbalance->selection->unit, imbalance->overall.most);
    AUTO_VEC buffer verdict = { 0 };
    add_verdict(imbalance, scale, &verdict);
    terminal_line(&request->terminal, STYLE_BOLD, "%s", buffer_text(&verdict));
    fputc('\n', request->terminal.out);
    print_members(request, imbalance, scale);
    if (imbalance->peer_count > 1)
        print_spreads(request, imbalance, scale);
}

bool report_ranks(const struct view_request *request, struct error *error)
{
    struct query query = *request->query;
    query.limit = query.limit < 0 && request->format != OUTPUT_TEXT ? 0 : query.limit;
    AUTO_IMBALANCE struct imbalance *imbalance = imbalance_create(request->profile, &query, error);
    if (!imbalance)
        return false;
    if (imbalance->peer_count > 1 && !compares_all_computing(imbalance))
        vec_push(&imbalance->selection->notes,
                 xstrdup(text_equal(imbalance->key, LABEL_THREAD) && imbalance->is_time
                             ? "Only shared work is compared: not helper threads, serial sections, "
                               "compiling or collecting."
                             : "Only those that share the work are compared."));
    if (imbalance->idle_is_estimated)
        vec_push(&imbalance->selection->notes,
                 xstrdup("Idle time is spinning, plus lifetime less CPU time; 'auger record "
                         "--wall' measures it."));
    if (imbalance->idle_is_estimated && text_equal(imbalance->key, LABEL_THREAD))
        vec_push(
            &imbalance->selection->notes,
            xstrdup("A thread other than the main one counts from its first sample to its last."));
    if (request->format != OUTPUT_TEXT) {
        write_imbalance(request, imbalance);
        return true;
    }
    if (imbalance->members.len)
        print_imbalance(request, imbalance);
    print_notes(&request->terminal, imbalance->selection);
    return true;
}
