// VTune's reports with `-format csv`. `hotspots` and `hw-events` have a row for each function or
// line. `top-down` has a row for each stack, and indents its first column by the depth:
//
//     Function Stack,CPU Time:Total,CPU Time:Self,Module
//     Total,100.0,0.0,[Unknown]
//      main,100.0,0.25,app
//
// Times and counts become metrics. Ratios and ":Total" columns do not add up, and are left out.
#include "base/text.h"
#include "formats/lines.h"
#include "formats/named_code.h"
#include "formats/readers.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#define DELIMITERS "\t,;|^"
#define USE_TOP_DOWN "use `vtune -report top-down -format csv`, or `-report hotspots`"

enum role {
    ROLE_STACK,
    ROLE_FUNCTION,
    ROLE_MODULE,
    ROLE_FILE,
    ROLE_LINE,
    ROLE_PROCESS,
    ROLE_THREAD,
    ROLE_PID,
    ROLE_TID,
    ROLES
};

static const struct {
    const char *title;
    enum role role;
} titles[] = {
    { "Function Stack", ROLE_STACK },
    { "Source Function Stack", ROLE_STACK },
    { "Function", ROLE_FUNCTION },
    { "Source Function", ROLE_FUNCTION },
    { "Module", ROLE_MODULE },
    { "Source File", ROLE_FILE },
    { "Source Line", ROLE_LINE },
    { "Process", ROLE_PROCESS },
    { "Thread", ROLE_THREAD },
    { "PID", ROLE_PID },
    { "TID", ROLE_TID },
};

struct row_text {
    VEC(char *) cells;  // in the line
    size_t indentation; // of the first
    bool has_open_quote;
};

struct value_column {
    size_t index;
    bool is_time;
    int64_t total;
};

struct vtune_reader {
    struct profile *profile;
    char delimiter;
    struct row_text row;
    size_t width, places[ROLES];     // a column's index plus one
    VEC(struct value_column) values; // by metric
    u32_vec path;                    // the last row's stack, and its callers'
    int64_t left_out;
};

// Splits the line in place, and trims each cell.
static void split(char *line, char delimiter, struct row_text *row)
{
    row->cells.len = 0;
    for (char *at = line;; at++) {
        char *cell = at, *out = at;
        bool is_quoted = false, may_open = true;
        for (; *at && (is_quoted || *at != delimiter); at++) {
            if (*at == '"' && is_quoted && at[1] == '"')
                *out++ = *at++;
            else if (*at == '"' && (is_quoted || may_open))
                is_quoted = !is_quoted;
            else
                *out++ = *at;
            may_open &= *at == ' ';
        }
        bool is_last = !*at;
        while (out > cell && is_blank(out[-1]))
            out--;
        *out = '\0';
        if (!row->cells.len)
            row->indentation = strspn(cell, " ");
        vec_push(&row->cells, cell + strspn(cell, " \t"));
        row->has_open_quote = is_quoted;
        if (is_last)
            break;
    }
    while (row->cells.len && !*vec_last(&row->cells))
        row->cells.len--;
}

static enum role role_of(const char *title)
{
    for (size_t i = 0; i < ARRAY_LEN(titles); i++)
        if (strcasecmp(title, titles[i].title) == 0)
            return titles[i].role;
    return ROLES;
}

// "CPU Time:Spin Time: Self" gives "cpu_time:spin_time:self".
static char *plain_title(const char *title)
{
    char *plain = xstrdup(title), *out = plain;
    for (const char *at = title; *at; at++)
        if (*at != ' ' || (at > title && at[-1] != ':'))
            *out++ = *at == ' ' ? '_' : (char)tolower((unsigned char)*at);
    *out = '\0';
    return plain;
}

static bool starts_with_any(const char *text, const char *const *starts)
{
    while (*starts && !text_starts_with(text, *starts))
        starts++;
    return *starts;
}

static const char *const times[] = { "cpu_time",  "wait_time",     "inactive_time",
                                     "spin_time", "overhead_time", "effective_time",
                                     NULL };
static const char *const counts[] = { "clockticks",
                                      "instructions_retired",
                                      "loads",
                                      "stores",
                                      "llc_miss_count",
                                      "wait_count",
                                      "hardware_event_count:",
                                      "context_switch_count",
                                      NULL };

// The delimiter with which this line is the header of a report; else 0.
static char header_delimiter(const char *line)
{
    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
        AUTO_FREE char *copy = xstrdup(line);
        struct row_text row = { 0 };
        split(copy, *delimiter, &row);
        bool has_function = false, has_value = false;
        vec_for_each (cell, &row.cells) {
            AUTO_FREE char *plain = plain_title(*cell);
            has_function |= role_of(*cell) <= ROLE_FUNCTION;
            has_value |= starts_with_any(plain, times) || starts_with_any(plain, counts);
        }
        vec_free(&row.cells);
        if (has_function && has_value)
            return *delimiter;
    }
    return 0;
}

// VTune's messages of progress may come first.
static char find_header(struct lines *lines)
{
    enum {
        LINES_TRIED = 200,
        LONGEST_HEADER = 256 << 10
    };
    char delimiter = 0;
    while (!delimiter && lines->number < LINES_TRIED && lines_next(lines))
        delimiter = lines->current.len < LONGEST_HEADER ? header_delimiter(lines_whole(lines)) : 0;
    return delimiter;
}

bool vtune_detect(struct bytes text)
{
    AUTO_LINES struct lines lines = { .rest = text };
    return find_header(&lines);
}

static void add_value_column(struct vtune_reader *reader, size_t index)
{
    static const char *const prefixes[] = { "cpu_time:", "hardware_event_count:" };
    AUTO_FREE char *plain = plain_title(reader->row.cells.items[index]);
    bool is_time = starts_with_any(plain, times), is_own = text_ends_with(plain, ":self");
    if ((!is_time && !starts_with_any(plain, counts)) || strchr(plain, '%') ||
        text_ends_with(plain, ":total"))
        return;
    plain[strlen(plain) - (is_own ? strlen(":self") : 0)] = '\0';
    const char *name = text_equal(plain, "cpu_time") ? METRIC_CPU : plain;
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
        name += text_starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
    if (profile_find_metric(reader->profile, name) >= 0 || (reader->places[ROLE_STACK] && !is_own))
        return;
    if (reader->values.len == PROFILE_MAX_METRICS) {
        reader->left_out++;
        return;
    }
    profile_add_metric(reader->profile, name, is_time ? UNIT_NANOSECONDS : UNIT_COUNT);
    vec_push(&reader->values, (struct value_column){ .index = index, .is_time = is_time });
}

static bool read_header(struct vtune_reader *reader, char *line, struct error *error)
{
    split(line, reader->delimiter, &reader->row);
    reader->width = reader->row.cells.len;
    for (size_t i = reader->width; i--;) {
        enum role role = role_of(reader->row.cells.items[i]);
        if (role != ROLES)
            reader->places[role] = i + 1;
    }
    if (reader->places[ROLE_STACK] > 1)
        return error_set(error,
                         "this is VTune's `callstacks` report, which is not read; " USE_TOP_DOWN);
    for (size_t i = 0; i < reader->width; i++)
        add_value_column(reader, i);
    if (!reader->values.len)
        return error_set(error, "this report of VTune's has no column of a function's own time or "
                                "count; add `-column \"CPU Time:Self\"`");
    int cpu = profile_find_metric(reader->profile, METRIC_CPU);
    reader->profile->default_metric = reader->profile->metrics.items[MAX(cpu, 0)].name;
    return true;
}

// A count may be grouped in thousands. A time always has decimals, so its last mark is the point.
static bool remove_grouping(char *number, bool is_time)
{
    char *out = number;
    bool has_point = is_time || strpbrk(number, "eE");
    for (const char *at = number; *at; at++) {
        if (!strchr(",.' ", *at)) {
            *out++ = *at;
            continue;
        }
        bool is_last = !strpbrk(at + 1, ",.' "), starts_group = strspn(at + 1, DIGITS) == 3;
        if (is_last && (*at == '.' || *at == ',') && (has_point || !starts_group))
            *out++ = '.';
        else if (!starts_group)
            return false;
    }
    *out = '\0';
    return true;
}

static bool parse_value(const char *cell, bool is_time, int64_t *value)
{
    static const struct {
        const char *suffix;
        double scale;
    } units[] = { { "usec", 1e3 }, { "us", 1e3 }, { "ms", 1e6 },
                  { "ns", 1 },     { "s", 1e9 },  { "", 1e9 } };
    enum {
        LONGEST_NUMBER = 64
    };
    size_t unit = 0, length = strlen(cell);
    if (length > LONGEST_NUMBER)
        return false;
    while (!text_ends_with(cell, units[unit].suffix))
        unit++;
    length -= is_time ? strlen(units[unit].suffix) : 0;
    while (length && is_blank(cell[length - 1]))
        length--;
    AUTO_FREE char *number = xstrndup(cell, length);
    for (char *space; (space = strstr(number, NO_BREAK_SPACE));) {
        *space = ' ';
        memmove(space + 1, space + 2, strlen(space + 1));
    }
    double amount = 0;
    if (*cell && !(is_digit(*cell) && remove_grouping(number, is_time) &&
                   text_parse_double(number, &amount)))
        return false;
    amount *= is_time ? units[unit].scale : 1;
    *value = llround(MIN(amount, 0x1p62));
    return amount < 0x1p62;
}

static const char *cell_at(const struct vtune_reader *reader, size_t index)
{
    return index < reader->row.cells.len ? reader->row.cells.items[index] : "";
}

static str_id known_text(struct vtune_reader *reader, enum role role)
{
    const char *text = cell_at(reader, reader->places[role] - 1);
    return text_equal(text, "[Unknown]") ? 0 : profile_string(reader->profile, text);
}

static int64_t known_number(const struct vtune_reader *reader, enum role role)
{
    int64_t number;
    bool is_number = parse_value(cell_at(reader, reader->places[role] - 1), false, &number);
    return is_number && number <= UINT32_MAX ? number : 0;
}

static uint32_t labels_of_row(struct vtune_reader *reader)
{
    static const char *const keys[ROLES] = { [ROLE_PROCESS] = LABEL_PROCESS,
                                             [ROLE_THREAD] = LABEL_THREAD,
                                             [ROLE_PID] = LABEL_PID,
                                             [ROLE_TID] = LABEL_TID };
    struct label labels[ROLES];
    size_t count = 0;
    for (enum role role = ROLE_PROCESS; role < ROLES; role++) {
        struct label label = { .text = role < ROLE_PID ? known_text(reader, role) : 0,
                               .number = role < ROLE_PID ? 0 : known_number(reader, role) };
        label.key = profile_string(reader->profile, keys[role]);
        if (label.text || label.number)
            labels[count++] = label;
    }
    return profile_label_set(reader->profile, labels, count);
}

static bool find_stack(struct vtune_reader *reader, const char *name, uint32_t *stack,
                       struct error *error)
{
    struct profile *profile = reader->profile;
    bool is_tree = reader->places[ROLE_STACK];
    size_t depth = is_tree ? reader->row.indentation : 0;
    if (depth > reader->path.len)
        return error_set(error, "it is indented by more than one step from the row before");
    if (depth >= PROFILE_MAX_DEPTH)
        return error_set(error, "a stack is deeper than the limit of %d frames", PROFILE_MAX_DEPTH);
    bool has_total = is_tree && reader->path.len && !reader->path.items[0];
    if (has_total && !depth)
        return error_set(error,
                         "it has lost its indentation, which holds the stack; " USE_TOP_DOWN);
    struct function function = { .name = profile_string(profile, name) };
    function.file = known_text(reader, ROLE_FILE);
    uint32_t line = (uint32_t)known_number(reader, ROLE_LINE);
    *stack = depth ? reader->path.items[depth - 1] : 0;
    if (!is_tree || depth || !text_equal(name, "Total"))
        *stack =
            profile_stack(profile, *stack,
                          named_location(profile, function, line, known_text(reader, ROLE_MODULE)));
    reader->path.len = depth;
    vec_push(&reader->path, *stack);
    return true;
}

static bool read_row(struct vtune_reader *reader, struct lines *lines, struct error *error)
{
    struct row_text *row = &reader->row;
    split(lines_whole(lines), reader->delimiter, row);
    const char *name = cell_at(
        reader, reader->places[reader->places[ROLE_STACK] ? ROLE_STACK : ROLE_FUNCTION] - 1);
    if (!row->cells.len || text_starts_with(row->cells.items[0], "vtune:") ||
        text_starts_with(row->cells.items[0], "amplxe:"))
        return true;
    if (row->cells.len == 1 && !row->has_open_quote) {
        lines_skip(lines);
        return true;
    }
    if (row->cells.len > reader->width || row->has_open_quote)
        return error_set(
            error, "its cells do not match the header's; quote those that hold the delimiter");
    if (!reader->places[ROLE_STACK] && strcasecmp(name, "Total") == 0 &&
        !known_text(reader, ROLE_MODULE) && reader->places[ROLE_MODULE]) { // a spreadsheet's sum
        lines_skip(lines);
        return true;
    }
    uint32_t stack;
    if (!find_stack(reader, *name ? name : "[Unknown]", &stack, error))
        return false;
    uint32_t label_set = labels_of_row(reader);
    for (size_t metric = 0; metric < reader->values.len; metric++) {
        struct value_column *column = &reader->values.items[metric];
        const char *cell = cell_at(reader, column->index);
        int64_t value;
        if (!parse_value(cell, column->is_time, &value))
            return error_set(error, "`%.40s` in column %zu is no %s; export the report again", cell,
                             column->index + 1, column->is_time ? "time" : "count");
        if (!add_within_range(&column->total, value))
            return error_set(error, OUT_OF_RANGE);
        if (value)
            profile_values(reader->profile,
                           profile_sample(reader->profile, stack, label_set))[metric] += value;
    }
    return true;
}

static const struct finding_kind COLUMNS_LEFT_OUT = {
    "columns-left-out", SEVERITY_WARNING,
    "{subject}: {0} {0|column is|columns are} left out, past the limit of 64 metrics. Choose "
    "among them with VTune's -column."
};

bool vtune_read(struct stream *input, const char *name, struct profile *profile,
                struct error *error)
{
    AUTO_LINES struct lines lines = { .stream = input };
    struct vtune_reader reader = { .profile = profile, .delimiter = find_header(&lines) };
    bool ok = reader.delimiter && read_header(&reader, lines_whole(&lines), error);
    while (ok && lines_next(&lines))
        ok = read_row(&reader, &lines, error) || error_wrap(error, "line %zu", lines.number);
    lines_report_skipped(&lines, name, "a row of VTune's report", profile);
    if (reader.left_out)
        profile_add_finding(
            profile, (struct finding){ &COLUMNS_LEFT_OUT, name, .amounts = { reader.left_out } });
    profile_set_fact(profile, FACT_FORMAT, "VTune");
    if (ok && !reader.places[ROLE_STACK])
        note_metrics(profile, 0, profile->metrics.len,
                     "This report has no stacks; `vtune -report top-down -format csv` has.");
    vec_free(&reader.row.cells);
    vec_free(&reader.values);
    vec_free(&reader.path);
    return ok;
}
