// Callgrind's format, which Cachegrind, Xdebug and pyprof2calltree write too.
//
//     events: Ir Dr         the columns of costs
//     fl=(1) a.c            the file, and fn= the function and ob= the binary, of what follows
//     +2 100 7              a line, here relative to the one before, and its own costs
//     cfn=(3) f             with cfi= and cob=: the callee of the next call
//     calls=5 20            makes the next line's costs those of a call
//
// "(1) a.c" defines a number, which "(1)" then stands for.
#include "base/text.h"
#include "formats/call_graph.h"
#include "formats/lines.h"
#include "formats/named_code.h"
#include "formats/readers.h"

enum name_kind {
    NAME_BINARY,
    NAME_FILE,
    NAME_FUNCTION,
    NAME_KINDS
};

enum {
    MOST_POSITIONS = 3
};

struct callgrind_reader {
    struct profile *profile;
    struct u64_map numbered[NAME_KINDS];
    str_id current[NAME_KINDS], called[NAME_KINDS];
    bool has_called[NAME_KINDS], is_call;
    uint32_t function; // in the graph
    struct u64_map function_ids, outlet_ids;
    VEC(struct outlet) outlets;
    i64_vec costs[PROFILE_MAX_METRICS]; // by outlet
    u32_vec columns;                    // their metrics
    size_t position_count, line_position;
    uint64_t positions[MOST_POSITIONS];
    int64_t sums[PROFILE_MAX_METRICS];
    bool promises_totals, has_calls;
};

static size_t key_length(const char *line)
{
    return strspn(line, "abcdefghijklmnopqrstuvwxyz");
}

bool callgrind_detect(struct bytes text)
{
    enum {
        LINES_TRIED = 200
    };
    AUTO_LINES struct lines lines = { .rest = text };
    bool has_events = false;
    for (const char *line; lines.number < LINES_TRIED && (line = lines_next(&lines));) {
        if (text_equal(line, "# callgrind format") || (has_events && text_starts_with(line, "fn=")))
            return true;
        has_events |= text_starts_with(line, "events:");
    }
    return false;
}

// Auger's own export writes an event's unit after its name.
static bool add_column(struct callgrind_reader *reader, char *name, struct error *error)
{
    static const char *const units[] = { UNIT_NANOSECONDS, UNIT_BYTES, UNIT_COUNT };
    const char *unit = UNIT_COUNT;
    char *last = strrchr(name, '_');
    for (size_t i = 0; last && last > name && i < ARRAY_LEN(units); i++) {
        if (text_equal(last + 1, units[i])) {
            unit = units[i];
            *last = '\0';
        }
    }
    int metric = profile_find_metric(reader->profile, name);
    if (metric < 0 && reader->profile->metrics.len == PROFILE_MAX_METRICS)
        return error_set(error, "it has more than the limit of %d events", PROFILE_MAX_METRICS);
    vec_push(&reader->columns,
             metric < 0 ? profile_add_metric(reader->profile, name, unit) : (uint32_t)metric);
    return true;
}

// Cuts the next word out of the text; NULL at its end.
static char *take_word(char **text)
{
    char *word = *text + strspn(*text, " \t"), *end = word + strcspn(word, " \t");
    *text = end + (*end != '\0');
    *end = '\0';
    return *word ? word : NULL;
}

static bool read_header(struct callgrind_reader *reader, const char *key, char *value,
                        struct error *error)
{
    if (text_equal(key, "events")) {
        reader->columns.len = 0;
        for (char *word; (word = take_word(&value));)
            if (!add_column(reader, word, error))
                return false;
    } else if (text_equal(key, "positions")) {
        reader->position_count = 0;
        reader->line_position = MOST_POSITIONS;
        for (char *word; reader->position_count < MOST_POSITIONS && (word = take_word(&value));
             reader->position_count++)
            if (text_equal(word, "line"))
                reader->line_position = reader->position_count;
    } else if (text_equal(key, "cmd")) {
        profile_set_fact(reader->profile, FACT_COMMAND, skip_blanks(value));
    } else if (text_equal(key, "creator") || text_equal(key, "totals")) {
        reader->promises_totals = text_starts_with(skip_blanks(value), "callgrind-");
    }
    return true;
}

static bool read_name(struct callgrind_reader *reader, enum name_kind kind, const char *text,
                      str_id *name, struct error *error)
{
    const char *rest = text = skip_blanks(text);
    uint64_t number, *slot = NULL;
    if (scan_literal(&rest, "(") && scan_decimal(&rest, &number) && number < UINT64_MAX &&
        scan_literal(&rest, ")")) {
        slot = u64_map_slot(&reader->numbered[kind], number);
        text = skip_blanks(rest);
    }
    if (slot && !*text) {
        *name = (str_id)(*slot - 1);
        return *slot || error_set(error, "a name's number is used before it is defined");
    }
    bool is_unknown = kind != NAME_FUNCTION && text_equal(text, "???");
    *name = is_unknown ? 0 : profile_string(reader->profile, text);
    if (slot)
        *slot = *name + UINT64_C(1);
    return true;
}

static uint32_t function_named(struct callgrind_reader *reader, const str_id names[NAME_KINDS])
{
    uint64_t *id =
        u64_map_slot(&reader->function_ids, hash_bytes(names, NAME_KINDS * sizeof *names) >> 1);
    return (uint32_t)(*id = *id ? *id : reader->function_ids.count);
}

static bool read_setting(struct callgrind_reader *reader, const char *key, const char *value,
                         struct error *error)
{
    reader->is_call |= text_equal(key, "calls");
    // A 'c' makes it the callee's, and a 'j' a jump target's.
    const char *plain = key + (strlen(key) == 3);
    enum name_kind kind = text_equal(plain, "ob")               ? NAME_BINARY
                          : text_equal(plain, "fn")             ? NAME_FUNCTION
                          : strlen(plain) == 2 && *plain == 'f' ? NAME_FILE
                                                                : NAME_KINDS;
    str_id name;
    if (kind == NAME_KINDS)
        return true;
    if (!read_name(reader, kind, value, &name, error))
        return false;
    if (plain == key) {
        reader->current[kind] = name;
    } else if (*key == 'c') {
        reader->called[kind] = name;
        reader->has_called[kind] = true;
    }
    if (text_equal(key, "fn"))
        reader->function = function_named(reader, reader->current);
    return true;
}

static bool scan_number(const char **at, uint64_t *value)
{
    return text_starts_with(skip_blanks(*at), "0x") ? scan_hex(at, value) : scan_decimal(at, value);
}

static bool scan_position(const char **at, uint64_t *position)
{
    if (scan_literal(at, "*"))
        return true;
    int sign = scan_literal(at, "+") ? 1 : scan_literal(at, "-") ? -1 : 0;
    uint64_t value;
    if (!scan_number(at, &value))
        return false;
    *position = sign ? *position + (uint64_t)sign * value : value;
    return true;
}

static uint32_t take_callee(struct callgrind_reader *reader)
{
    if (!reader->is_call)
        return 0;
    str_id names[NAME_KINDS];
    for (size_t kind = 0; kind < NAME_KINDS; kind++) {
        names[kind] = (reader->has_called[kind] ? reader->called : reader->current)[kind];
        reader->has_called[kind] &= kind == NAME_FUNCTION; // only that holds for further calls
    }
    reader->is_call = false;
    reader->has_calls = true;
    return function_named(reader, names);
}

static size_t find_outlet(struct callgrind_reader *reader)
{
    const str_id *names = reader->current;
    uint64_t line =
        reader->line_position < MOST_POSITIONS ? reader->positions[reader->line_position] : 0;
    struct function function = { .name = names[NAME_FUNCTION], .file = names[NAME_FILE] };
    struct outlet outlet = { .function = reader->function, .callee = take_callee(reader) };
    outlet.location = named_location(reader->profile, function,
                                     line <= UINT32_MAX ? (uint32_t)line : 0, names[NAME_BINARY]);
    uint64_t key = hash_mix((uint64_t)outlet.function << 32 | outlet.callee, outlet.location) >> 1;
    uint64_t *place = u64_map_slot(&reader->outlet_ids, key);
    if (!*place) {
        vec_push(&reader->outlets, outlet);
        *place = reader->outlets.len;
    }
    return *place - 1;
}

static bool read_costs(struct callgrind_reader *reader, struct lines *lines, const char *at,
                       struct error *error)
{
    for (size_t i = 0; i < reader->position_count; i++) {
        if (!reader->function || !scan_position(&at, &reader->positions[i])) {
            lines_skip(lines);
            return true;
        }
    }
    size_t outlet = find_outlet(reader);
    vec_for_each (metric, &reader->columns) {
        uint64_t cost = 0;
        if (!scan_literal(&at, ".") && !scan_number(&at, &cost)) // Cachegrind's 0
            break;
        if (cost > INT64_MAX || !add_within_range(&reader->sums[*metric], (int64_t)cost))
            return error_set(error, OUT_OF_RANGE);
        vec_resize(&reader->costs[*metric], reader->outlets.len);
        reader->costs[*metric].items[outlet] += (int64_t)cost;
    }
    return !*at || error_set(error, "`%.40s` is no cost of an event in the `events:` line",
                             skip_blanks(at));
}

static bool read_line(struct callgrind_reader *reader, struct lines *lines, char *line,
                      struct error *error)
{
    char *end = line + key_length(line), mark = *end;
    if (*line == '#')
        return true;
    if (end == line || (mark != ':' && mark != '='))
        return read_costs(reader, lines, line, error);
    *end = '\0';
    return mark == ':' ? read_header(reader, line, end + 1, error)
                       : read_setting(reader, line, end + 1, error);
}

static bool add_stacks(struct callgrind_reader *reader, struct error *error)
{
    struct profile *profile = reader->profile;
    if (!profile->metrics.len)
        return error_set(error, "the callgrind file has no `events:` line; it may be cut off");
    AUTO_VEC VEC(struct outlet) outlets = { 0 };
    for (uint32_t metric = 0; metric < profile->metrics.len; metric++) {
        outlets.len = 0;
        for (size_t i = 0; i < reader->costs[metric].len; i++) {
            struct outlet outlet = reader->outlets.items[i];
            outlet.cost = reader->costs[metric].items[i];
            if (outlet.cost)
                vec_push(&outlets, outlet);
        }
        if (!call_graph_add_stacks(profile, metric, outlets.items, outlets.len,
                                   reader->function_ids.count, error))
            return false;
    }
    profile->default_metric = profile->metrics.items[0].name;
    profile_set_fact(profile, FACT_FORMAT, "callgrind");
    note_metrics(profile, 0, profile->metrics.len,
                 reader->has_calls
                     ? "A callgrind file has calls but no stacks. Functions and their direct "
                       "callers are measured; longer paths, and recursion, are estimated."
                     : "The file has no calls, so no function includes its callees.");
    return true;
}

static const struct finding_kind CUT_OFF = {
    "cut-off-callgrind", SEVERITY_WARNING,
    "{subject} ends at line {0} with no `totals:`, so it was cut off and functions are missing."
};

bool callgrind_read(struct stream *input, const char *name, struct profile *profile,
                    struct error *error)
{
    AUTO_LINES struct lines lines = { .stream = input };
    struct callgrind_reader reader = { .profile = profile, .position_count = 1 };
    bool ok = true;
    for (char *line; ok && (line = lines_next(&lines));)
        ok = read_line(&reader, &lines, line, error) || error_wrap(error, "line %zu", lines.number);
    ok = ok && add_stacks(&reader, error);
    lines_report_skipped(&lines, name, "a line of callgrind's format", profile);
    if (reader.promises_totals)
        profile_add_finding(
            profile, (struct finding){ &CUT_OFF, name, .amounts = { (int64_t)lines.number } });
    for (size_t kind = 0; kind < NAME_KINDS; kind++)
        u64_map_deinit(&reader.numbered[kind]);
    for (size_t metric = 0; metric < PROFILE_MAX_METRICS; metric++)
        vec_free(&reader.costs[metric]);
    u64_map_deinit(&reader.function_ids);
    u64_map_deinit(&reader.outlet_ids);
    vec_free(&reader.outlets);
    vec_free(&reader.columns);
    return ok;
}
