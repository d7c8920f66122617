// What Julia's Profile.print writes. A row of the tree, then one of the flat table:
//
//     OVERHEAD╎ INDENTATION +MORE COUNT FILE:LINE; FUNCTION(ARGUMENTS)     1.12 has no ';'
//     COUNT OVERHEAD FILE LINE FUNCTION(ARGUMENTS)
//
// COUNT includes the callees, and OVERHEAD does not. To fit the terminal, Julia puts "…" in place
// of a file's start and a row's end, and it cuts more at a greater depth. So all rows are kept, and
// each name is completed from the others.
#include "base/text.h"
#include "formats/lines.h"
#include "formats/named_code.h"
#include "formats/readers.h"

#define BAR "╎"
#define ELLIPSIS "…"
#define METRIC_INCLUSIVE "inclusive"

enum {
    MOST_ROWS = 1 << 22
};

struct report_row {
    int64_t count, overhead, in_callees;
    size_t level;
    uint32_t parent; // a row's index plus one
    uint32_t group, line, stack;
    str_id file, name, signature; // in `texts`
};

// With `groupby`, each thread or task has a report of its own.
struct group {
    uint32_t label_set;
    int64_t total; // or 0 when it is not stated
    int64_t listed;
};

struct julia_reader {
    struct profile *profile;
    struct strtab texts;
    VEC(struct report_row) rows;
    VEC(struct group) groups;
    u32_vec path; // the last row and its callers
    struct label thread, task;
    bool is_flat, group_has_rows, has_sleepers;
    int64_t sum;
};

// Takes out colours, and the links that 1.12 puts around files.
static char *without_escapes(char *line)
{
    char *out = line;
    for (const char *at = line; *at;) {
        if (at[0] == '\033' && at[1] == '[') {
            at += 2 + strspn(at + 2, DIGITS ";");
            at += *at != '\0';
        } else if (at[0] == '\033' && at[1] == ']') {
            at += 2 + strcspn(at + 2, "\033\a");
            at += at[0] == '\033' && at[1] ? 2 : *at != '\0';
        } else if (text_starts_with(at, NO_BREAK_SPACE)) { // as copied from a web page
            *out++ = ' ';
            at += strlen(NO_BREAK_SPACE);
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
    return line + strspn(line, " \t");
}

static bool is_tree_title(const char *line)
{
    return scan_literal(&line, "Overhead") && scan_literal(&line, BAR);
}

static bool is_flat_title(const char *line)
{
    return scan_literal(&line, "Count") && scan_literal(&line, "Overhead") &&
           scan_literal(&line, "File") && scan_literal(&line, "Line");
}

static bool scan_count(const char **at, int64_t *count)
{
    uint64_t value;
    if (!scan_decimal(at, &value) || value > INT64_MAX)
        return false;
    *count = (int64_t)value;
    return true;
}

// Leaves `*at` at the file.
static bool scan_tree_counts(const char **at, struct report_row *row)
{
    scan_count(at, &row->overhead);
    if (!scan_literal(at, BAR))
        return false;
    for (; **at == ' ' || text_starts_with(*at, BAR); row->level++)
        *at += **at == ' ' ? 1 : strlen(BAR);
    // Past half the width, the rest of the depth is a number that ends the indentation.
    const char *more = *at;
    int64_t levels;
    if (scan_literal(at, "+") && scan_count(at, &levels))
        row->level += (size_t)(*at - more) + 1 + (size_t)MIN(levels, PROFILE_MAX_DEPTH);
    return scan_count(at, &row->count) && is_blank(**at);
}

bool julia_text_detect(struct bytes text)
{
    enum {
        LINES_TRIED = 100 // a session or a program's output may come first
    };
    AUTO_LINES struct lines lines = { .rest = text };
    for (char *line; lines.number < LINES_TRIED && (line = lines_next(&lines));) {
        const char *at = without_escapes(line);
        if (is_tree_title(at) || is_flat_title(at) ||
            scan_tree_counts(&at, &(struct report_row){ 0 }))
            return true;
    }
    return false;
}

// The function's name alone: `f` of "f(x::Int)", `#3#4` of "(::Main.var"#3#4"{Int})(x)".
static str_id bare_name(struct strtab *texts, const char *text)
{
    const char *quoted = strstr(text, "var\"");
    bool is_object = text_starts_with(text, "(::");
    const char *start = text + (is_object ? 3 : 0), *end = start + strcspn(start, "({)");
    if (quoted && quoted < end) {
        start = quoted + 4;
        end = start + strcspn(start, "\"");
    } else if (!is_object) {
        end = start + strcspn(start, "(");
    }
    return end > start ? strtab_add_n(texts, start, (size_t)(end - start))
                       : strtab_add(texts, text);
}

static void set_function(struct julia_reader *reader, struct report_row *row, const char *text)
{
    uint64_t pointer;
    const char *after = text = skip_blanks(text);
    // With combine=false, the address comes first.
    if (text_starts_with(text, "0x") && scan_hex(&after, &pointer) &&
        (!*after || is_blank(*after) || text_equal(after, ELLIPSIS)))
        text = skip_blanks(after);
    if (!*text || text_starts_with(text, "[unknown ") || text_starts_with(text, "[any unknown ") ||
        text_starts_with(text, "@0x"))
        text = "[unknown function]";
    row->name = bare_name(&reader->texts, text);
    row->signature = strtab_add(&reader->texts, text);
}

static uint32_t line_number(const char *text)
{
    uint64_t number;
    return scan_decimal(&text, &number) && number <= UINT32_MAX ? (uint32_t)number : 0;
}

// The length of the line number or "?" at `text`.
static size_t number_length(const char *text)
{
    return *text == '?' ? 1 : strspn(text, DIGITS);
}

static bool parse_tree_row(struct julia_reader *reader, const char *at, struct report_row *row)
{
    if (!scan_tree_counts(&at, row))
        return false;
    at = skip_blanks(at);
    for (const char *colon = at; *at != '[' && (colon = strchr(colon, ':')); colon++) {
        const char *end = colon + 1 + number_length(colon + 1);
        if (end > colon + 1 && (!*end || *end == ';' || is_blank(*end))) {
            row->file = strtab_add_n(&reader->texts, at, (size_t)(colon - at));
            row->line = line_number(colon + 1);
            set_function(reader, row, end + (*end == ';'));
            return true;
        }
    }
    set_function(reader, row, text_ends_with(at, ELLIPSIS) ? ELLIPSIS : "");
    return true;
}

static bool parse_flat_row(struct julia_reader *reader, const char *at, struct report_row *row)
{
    if (!scan_count(&at, &row->count) || !scan_count(&at, &row->overhead) || !is_blank(*at))
        return false;
    const char *file = skip_blanks(at);
    for (const char *end = file; *(end += strcspn(end, " \t")); end = skip_blanks(end)) {
        const char *number = skip_blanks(end), *after = number + number_length(number);
        if (after > number && (!*after || is_blank(*after))) {
            if (!text_starts_with(file, "[unknown file]"))
                row->file = strtab_add_n(&reader->texts, file, (size_t)(end - file));
            row->line = line_number(number);
            set_function(reader, row, after);
            return true;
        }
    }
    set_function(reader, row, "");
    return *file == '[' || *file == '@';
}

static bool add_row(struct julia_reader *reader, const struct lines *lines, struct report_row row,
                    struct error *error)
{
    if (!add_within_range(&reader->sum, row.count) || !add_within_range(&reader->sum, row.overhead))
        return error_set(error, "line %zu: " OUT_OF_RANGE, lines->number);
    u32_vec *path = &reader->path;
    while (path->len && reader->rows.items[vec_last(path) - 1].level >= row.level)
        path->len--;
    row.parent = path->len ? vec_last(path) : 0;
    row.group = (uint32_t)reader->groups.len - 1;
    if (row.parent)
        reader->rows.items[row.parent - 1].in_callees += row.count;
    vec_push(&reader->rows, row);
    vec_push(path, (uint32_t)reader->rows.len);
    reader->group_has_rows = true;
    return lines_check_depth(lines, path->len, error);
}

static bool scan_label(struct julia_reader *reader, const char **at, const char *word,
                       struct label *label)
{
    const char *value = *at;
    if (!scan_literal(&value, word) || !is_digit(*value))
        return false;
    *at = value + strcspn(value, " \t");
    label->text = strtab_add_n(&reader->profile->strings, value, (size_t)(*at - value));
    if (scan_literal(at, "(")) // the thread's pool
        *at += strcspn(*at, ")") + !!strchr(*at, ')');
    return true;
}

// Reads "Thread 1 (default) Task 0x7f00 Total snapshots: 9. Utilization: 50%", or any part of it.
static bool read_heading(struct julia_reader *reader, const char *at)
{
    bool names_group = false;
    while (scan_label(reader, &at, "Thread ", &reader->thread) ||
           scan_label(reader, &at, "Task ", &reader->task))
        names_group = true;
    if (names_group) {
        struct label labels[] = { reader->thread.text ? reader->thread : reader->task,
                                  reader->task };
        size_t count = reader->thread.text && reader->task.text ? 2 : 1;
        vec_push(&reader->groups,
                 (struct group){ .label_set = profile_label_set(reader->profile, labels, count) });
        reader->path.len = 0;
        reader->group_has_rows = false;
    }
    int64_t percent;
    if (!scan_literal(&at, "Total snapshots:") ||
        !scan_count(&at, &vec_last(&reader->groups).total))
        return names_group;
    if (scan_literal(&at, ". Utilization:") && scan_count(&at, &percent))
        reader->has_sleepers |= percent < 100;
    return true;
}

static bool read_line(struct julia_reader *reader, struct lines *lines, const char *line,
                      struct error *error)
{
    struct report_row row = { 0 };
    if (is_tree_title(line) || is_flat_title(line)) {
        if (reader->group_has_rows || (reader->rows.len && reader->is_flat != is_flat_title(line)))
            return error_set(
                error, "line %zu: a second report starts here; give each as a file of its own",
                lines->number);
        reader->is_flat = is_flat_title(line);
        return true;
    }
    if (reader->is_flat ? parse_flat_row(reader, line, &row) : parse_tree_row(reader, line, &row))
        return add_row(reader, lines, row, error);
    bool is_rule = !line[strspn(line, "= ")];
    if (!read_heading(reader, line) && !is_rule && reader->rows.len)
        lines_skip(lines);
    return true;
}

// A text that may have lost its end, after whatever else must be equal for two to be the same.
struct stub {
    char *key;
    bool is_cut;
    str_id text;
    str_id *place;
};

typedef VEC(struct stub) stub_vec;

static int compare_stubs(const void *left, const void *right)
{
    const struct stub *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : COMPARE(b->is_cut, a->is_cut);
}

// Gives each cut text the longest that starts like it, if the others that do are cuts of that one.
// In sorted order, all that start like a text follow it. It frees the stubs.
static void complete(stub_vec *stubs)
{
    vec_sort(stubs, compare_stubs);
    // `longest` ends the run from `i` on in which each text continues the one before.
    for (size_t i = stubs->len, longest = i - 1; i--;) {
        const struct stub *stub = &stubs->items[i], *next = stub + 1;
        bool goes_on = i + 1 < stubs->len && text_starts_with(next->key, stub->key) &&
                       (stub->is_cut || text_equal(next->key, stub->key));
        longest = goes_on ? longest : i;
        bool has_rival =
            longest + 1 < stubs->len && text_starts_with(stubs->items[longest + 1].key, stub->key);
        if (stub->is_cut && !has_rival)
            *stub->place = stubs->items[longest].text;
    }
    vec_for_each (stub, stubs)
        free(stub->key);
    vec_free(stubs);
}

// A file has lost its start, so its key is written backwards.
static void complete_files(struct julia_reader *reader)
{
    stub_vec stubs = { 0 };
    vec_for_each (row, &reader->rows) {
        const char *file = strtab_text(&reader->texts, row->file), *cut = strstr(file, ELLIPSIS);
        const char *tail = cut ? cut + strlen(ELLIPSIS) : file;
        char *key = xstrdup(tail);
        for (size_t i = 0, length = strlen(tail); i < length; i++)
            key[i] = tail[length - 1 - i];
        vec_push(&stubs, (struct stub){ key, cut, row->file, &row->file });
    }
    complete(&stubs);
}

static void complete_functions(struct julia_reader *reader, bool signatures)
{
    stub_vec stubs = { 0 };
    vec_for_each (row, &reader->rows) {
        str_id *place = signatures ? &row->signature : &row->name;
        const char *text = strtab_text(&reader->texts, *place);
        bool is_cut = text_ends_with(text, ELLIPSIS);
        char *key = xasprintf("%u:%u:%.*s", row->file, row->line,
                              (int)(strlen(text) - (is_cut ? strlen(ELLIPSIS) : 0)), text);
        vec_push(&stubs, (struct stub){ key, is_cut, *place, place });
    }
    complete(&stubs);
}

static uint32_t location_of(struct julia_reader *reader, const struct report_row *row)
{
    struct profile *profile = reader->profile;
    const char *file = strtab_text(&reader->texts, row->file);
    // Base's files go by their relative names, as in Julia's debug information.
    AUTO_FREE char *in_base =
        text_starts_with(file, "@Base/") ? xasprintf(".%s", file + strlen("@Base")) : NULL;
    struct function function = { .file = profile_string(profile, in_base ? in_base : file) };
    function.name = profile_string(profile, strtab_text(&reader->texts, row->name));
    if (row->signature != row->name)
        function.signature = profile_string(profile, strtab_text(&reader->texts, row->signature));
    return named_location(profile, function, row->line, 0);
}

static int64_t *values_at(struct julia_reader *reader, uint32_t stack, const struct group *group)
{
    return profile_values(reader->profile,
                          profile_sample(reader->profile, stack, group->label_set));
}

static void add_unlisted(struct julia_reader *reader, uint32_t stack, struct group *group,
                         int64_t count)
{
    if (count <= 0)
        return;
    uint32_t location = profile_named_location(reader->profile, FRAME_NOT_LISTED, ORIGIN_SYNTHETIC);
    int64_t *value = values_at(reader, profile_stack(reader->profile, stack, location), group);
    *value = value_sum(*value, count);
    group->listed = value_sum(group->listed, count);
}

static const struct finding_kind NAMES_CUT = {
    "names-cut", SEVERITY_WARNING,
    "{subject}: Julia cut the names in {0} {0|row|rows} to fit its terminal. Print to "
    "IOContext(io, :displaysize => (24, 1000)) to keep them."
};

static void add_samples(struct julia_reader *reader, const char *name)
{
    struct profile *profile = reader->profile;
    // With `recur`, a sample leaves a row for one of its callers, so the counts do not add up.
    bool adds_up = !reader->is_flat;
    vec_for_each (row, &reader->rows)
        adds_up &= row->overhead + row->in_callees <= row->count;
    int64_t cut = 0;
    vec_for_each (row, &reader->rows) {
        struct group *group = &reader->groups.items[row->group];
        uint32_t caller = row->parent ? reader->rows.items[row->parent - 1].stack : 0;
        row->stack = profile_stack(profile, caller, location_of(reader, row));
        cut += text_ends_with(strtab_text(&reader->texts, row->name), ELLIPSIS);
        group->listed += row->overhead;
        if (row->overhead)
            values_at(reader, row->stack, group)[0] += row->overhead;
        if (reader->is_flat)
            values_at(reader, row->stack, group)[1] += row->count;
        if (adds_up)
            add_unlisted(reader, row->stack, group, row->count - row->overhead - row->in_callees);
    }
    vec_for_each (group, &reader->groups)
        add_unlisted(reader, 0, group, group->total - group->listed);
    if (cut)
        profile_add_finding(profile, (struct finding){ &NAMES_CUT, name, .amounts = { cut } });
}

static void add_metrics(struct julia_reader *reader)
{
    struct profile *profile = reader->profile;
    profile_set_fact(profile, FACT_FORMAT, FORMAT_PROFILE_PRINT);
    profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    profile->default_metric = profile->metrics.items[0].name;
    AUTO_FREE char *note = xasprintf(
        "%s%s%s",
        reader->is_flat ? "Julia's flat table has no stacks, so this is its Overhead column; "
                          "--metric inclusive --lines shows its Count."
                        : "",
        reader->is_flat && reader->has_sleepers ? " " : "",
        reader->has_sleepers ? "Julia counts sleeping threads too, mostly in poptask or wait; "
                               "--ignore poptask leaves those out."
                             : "");
    if (*note)
        note_metrics(profile, 0, 1, note);
    if (!reader->is_flat)
        return;
    profile_add_metric(profile, METRIC_INCLUSIVE, UNIT_COUNT);
    note_metrics(profile, 1, 2,
                 "This is the Count column of Julia's flat table. Its rows overlap, so their sum "
                 "and the percentages mean nothing.");
}

bool julia_text_read(struct stream *input, const char *name, struct profile *profile,
                     struct error *error)
{
    AUTO_LINES struct lines lines = { .stream = input };
    struct julia_reader reader = { .profile = profile,
                                   .thread.key = profile_string(profile, LABEL_THREAD),
                                   .task.key = profile_string(profile, LABEL_TASK) };
    strtab_init(&reader.texts);
    vec_resize(&reader.groups, 1);
    bool ok = true;
    for (char *line; ok && (line = lines_next(&lines));) {
        ok = read_line(&reader, &lines, without_escapes(line), error);
        if (ok && reader.rows.len + reader.groups.len > MOST_ROWS)
            ok = error_set(error, "it has more than the limit of %d rows; print it with `mincount`",
                           MOST_ROWS);
    }
    if (ok) {
        complete_files(&reader);
        complete_functions(&reader, false);
        complete_functions(&reader, true);
        add_metrics(&reader);
        add_samples(&reader, name);
        lines_report_skipped(&lines, name, "a row of Julia's report", profile);
    }
    strtab_deinit(&reader.texts);
    vec_free(&reader.rows);
    vec_free(&reader.groups);
    vec_free(&reader.path);
    return ok;
}
