// The text of `perf script`. A sample is a header, then its frames from the leaf up:
//
//     COMMAND [PID/]TID [[CPU]] [TIME:] [PERIOD] EVENT: [FRAME, when there is no call graph]
//         ADDRESS SYMBOL[+0xOFFSET] (FILE or "inlined")
//       [SOURCE:LINE]
#include "base/text.h"
#include "formats/lines.h"
#include "formats/readers.h"
#include "os/clock.h"

struct span {
    const char *start;
    size_t length;
};

struct header {
    struct span command, event;
    uint64_t pid, tid, period;
    int64_t time_ns;
    bool has_pid, has_time, has_period;
    const char *rest;
};

struct frame_line {
    uint64_t address;
    struct span symbol, object;
};

struct script_frame {
    uint64_t address;
    str_id name, object, file;
    uint32_t line;
    bool inlined;
};

struct perf_reader {
    struct profile *profile;
    VEC(struct script_frame) frames; // of the open sample, from the leaf
    VEC(struct line) lines;
    bool open, header_has_frame, has_time, started;
    uint32_t label_set, metric;
    int64_t period, time_ns, first_ns;
};

static bool span_is(struct span span, const char *text)
{
    return span.length == strlen(text) && memcmp(span.start, text, span.length) == 0;
}

static bool ends_word(const char *at)
{
    return !*at || is_blank(*at);
}

// perf writes -1 for a thread that it does not know.
static bool scan_id(const char **at, uint64_t *id)
{
    *id = 0;
    return scan_literal(at, "-1") || scan_decimal(at, id);
}

static bool scan_time(const char **at, int64_t *time_ns)
{
    const char *end = *at;
    uint64_t seconds;
    if (!scan_decimal(&end, &seconds) || seconds > UINT32_MAX || *end++ != '.')
        return false;
    *time_ns = (int64_t)seconds * NS_PER_S;
    for (int64_t unit = NS_PER_S / 10; *end >= '0' && *end <= '9'; unit /= 10)
        *time_ns += (*end++ - '0') * unit;
    if (*end != ':')
        return false;
    *at = end + 1;
    return true;
}

// Reads what follows the command.
static bool parse_header_fields(const char *at, struct header *header)
{
    uint64_t cpu;
    *header = (struct header){ .period = 1 };
    if (!scan_id(&at, &header->tid))
        return false;
    header->pid = header->tid;
    header->has_pid = *at == '/';
    if ((header->has_pid && !(scan_literal(&at, "/") && scan_id(&at, &header->tid))) ||
        !is_blank(*at))
        return false;
    if (scan_literal(&at, "[") && !(scan_id(&at, &cpu) && scan_literal(&at, "]")))
        return false;
    header->has_time = scan_time(&at, &header->time_ns);
    header->has_period = scan_decimal(&at, &header->period);
    if (header->has_period && !ends_word(at))
        return false;
    at = skip_blanks(at);
    size_t length = strcspn(at, " \t");
    bool has_event = length > 1 && at[length - 1] == ':';
    header->event = has_event ? (struct span){ at, length - 1 } : (struct span){ "events", 6 };
    header->rest = has_event ? at + length : at;
    return has_event || header->has_time;
}

// The command may hold blanks and numbers, so each word is tried as the thread's id.
static bool parse_header(const char *line, struct header *header)
{
    enum {
        LONGEST_COMMAND = 64
    };
    for (const char *at = line; *at && at - line < LONGEST_COMMAND; at++) {
        if (at > line && is_blank(*at) && !is_blank(at[-1]) && parse_header_fields(at, header)) {
            header->command = (struct span){ line, (size_t)(at - line) };
            return true;
        }
    }
    return false;
}

// Where the last parenthesis opens, when the text ends by closing one.
static const char *final_parenthesis(const char *start, const char *end)
{
    if (end == start || end[-1] != ')')
        return NULL;
    for (int depth = 0; end-- > start;) {
        depth += (*end == ')') - (*end == '(');
        if (!depth)
            return end == start || is_blank(end[-1]) ? end : NULL;
    }
    return NULL;
}

static bool parse_frame(const char *at, struct frame_line *frame)
{
    if (!scan_hex(&at, &frame->address) || !ends_word(at))
        return false;
    const char *start = skip_blanks(at), *end = start + strlen(start);
    const char *open = final_parenthesis(start, end);
    frame->object =
        open ? (struct span){ open + 1, (size_t)(end - open) - 2 } : (struct span){ "", 0 };
    for (end = open ? open : end; end > start && is_blank(end[-1]);)
        end--;
    const char *plus = memrchr(start, '+', (size_t)(end - start));
    if (plus && text_starts_with(plus, "+0x"))
        end = plus;
    frame->symbol = (struct span){ start, (size_t)(end - start) };
    return true;
}

bool perf_script_detect(struct bytes text)
{
    enum {
        LINES_TRIED = 20
    };
    AUTO_LINES struct lines lines = { .rest = text };
    bool after_header = false;
    int tried = 0;
    for (char *line; tried < LINES_TRIED && (line = lines_next(&lines)); tried += *line != '#') {
        struct header header;
        struct frame_line frame;
        if (after_header && parse_frame(line, &frame) &&
            (frame.object.length || lines.indented_by_tab))
            return true;
        after_header = *line != '#' && parse_header(line, &header);
        if (after_header && parse_frame(header.rest, &frame) && frame.object.length)
            return true;
    }
    return false;
}

static str_id intern(struct profile *profile, struct span span)
{
    return strtab_add_n(&profile->strings, span.start, span.length);
}

static void add_frame(struct perf_reader *reader, const struct frame_line *line)
{
    struct profile *profile = reader->profile;
    struct script_frame frame = { .address = line->address,
                                  .inlined = span_is(line->object, "inlined") };
    if (!frame.inlined && !span_is(line->object, "[unknown]"))
        frame.object = intern(profile, line->object);
    if (line->symbol.length && !span_is(line->symbol, "[unknown]")) {
        frame.name = intern(profile, line->symbol);
    } else {
        const char *object =
            frame.object ? path_basename(profile_text(profile, frame.object)) : "unknown";
        AUTO_FREE char *name = *object == '[' ? xstrdup(object) : xasprintf("[%s]", object);
        frame.name = profile_string(profile, name);
    }
    vec_push(&reader->frames, frame);
}

// With `-F +srcline`, a frame is followed by "FILE:LINE", or by "OBJECT[ADDRESS]" when it has none.
static bool add_source_line(struct perf_reader *reader, char *line)
{
    if (!reader->frames.len)
        return false;
    struct script_frame *frame = &vec_last(&reader->frames);
    if (text_ends_with(line, " (inlined)")) {
        frame->inlined = true;
        *strrchr(line, ' ') = '\0';
    }
    const char *colon = strrchr(line, ':');
    int64_t number;
    if (!colon || !text_parse_i64(colon + 1, &number))
        return text_ends_with(line, "]");
    if (number > 0 && number <= UINT32_MAX) {
        frame->file = intern(reader->profile, (struct span){ line, (size_t)(colon - line) });
        frame->line = (uint32_t)number;
    }
    return true;
}

// Takes the outermost frame that is left, and those inlined into it.
static uint32_t take_location(struct perf_reader *reader)
{
    const struct script_frame *frames = reader->frames.items;
    size_t end = reader->frames.len, first = end - 1;
    struct script_frame outer = frames[first];
    while (first && frames[first - 1].inlined && frames[first - 1].address == outer.address)
        first--;
    reader->frames.len = first;
    reader->lines.len = 0;
    for (size_t i = first; i < end; i++) {
        struct function function = { .name = frames[i].name, .file = frames[i].file };
        vec_push(&reader->lines,
                 (struct line){ profile_function(reader->profile, function), frames[i].line, 0 });
    }
    struct mapping mapping = { .limit = UINT64_MAX,
                               .file = outer.object,
                               .flags = MAPPING_HAS_FUNCTIONS };
    struct location location = { .address = outer.address,
                                 .mapping =
                                     outer.object ? profile_mapping(reader->profile, mapping) : 0,
                                 .line_count = (uint32_t)reader->lines.len };
    return profile_location(reader->profile, location, reader->lines.items);
}

static void close_sample(struct perf_reader *reader)
{
    struct profile *profile = reader->profile;
    if (!reader->open)
        return;
    uint32_t stack = 0;
    while (reader->frames.len)
        stack = profile_stack(profile, stack, take_location(reader));
    uint32_t sample = profile_sample(profile, stack, reader->label_set);
    if (reader->has_time) {
        profile_add_timed(profile, sample, 0, 1, reader->time_ns, 0);
        profile_add_timed(profile, sample, reader->metric, reader->period, reader->time_ns, 0);
        profile->duration_ns = MAX(profile->duration_ns, reader->time_ns + 1);
    } else {
        int64_t *values = profile_values(profile, sample);
        values[0]++;
        values[reader->metric] = value_sum(values[reader->metric], reader->period);
    }
}

// Metric 0 counts the samples, and each event has one of its own. Returns 0 past the limit.
static uint32_t event_metric(struct profile *profile, const struct header *header)
{
    const char *name = profile_text(profile, intern(profile, header->event));
    bool is_time = header->has_period &&
                   (text_starts_with(name, "cpu-clock") || text_starts_with(name, "task-clock"));
    if (is_time) {
        // The first clock is the CPU time. A second one must not be added to it.
        profile->period_type.name =
            profile->period_type.name ? profile->period_type.name : profile_string(profile, name);
        name =
            text_equal(name, profile_text(profile, profile->period_type.name)) ? METRIC_CPU : name;
    }
    int metric = profile_find_metric(profile, name);
    if (metric > 0)
        return (uint32_t)metric;
    if (metric == 0 || profile->metrics.len == PROFILE_MAX_METRICS)
        return 0;
    return profile_add_metric(profile, name, is_time ? UNIT_NANOSECONDS : UNIT_COUNT);
}

static bool open_sample(struct perf_reader *reader, const struct header *header)
{
    struct profile *profile = reader->profile;
    str_id command = intern(profile, header->command);
    struct label labels[] = {
        { .key = profile_string(profile, LABEL_PROCESS), .text = command },
        { .key = profile_string(profile, LABEL_THREAD), .text = command },
        { .key = profile_string(profile, LABEL_TID), .number = (int64_t)header->tid },
        { .key = profile_string(profile, LABEL_PID), .number = (int64_t)header->pid },
    };
    reader->label_set = profile_label_set(profile, labels, ARRAY_LEN(labels) - !header->has_pid);
    reader->metric = event_metric(profile, header);
    reader->period = (int64_t)header->period;
    reader->has_time = header->has_time;
    reader->first_ns = reader->started ? reader->first_ns : header->time_ns;
    reader->time_ns = header->time_ns - reader->first_ns;
    reader->started = reader->open = true;
    struct frame_line frame;
    reader->header_has_frame = parse_frame(header->rest, &frame) && frame.object.length;
    if (reader->header_has_frame)
        add_frame(reader, &frame);
    return reader->metric != 0;
}

static bool read_line(struct perf_reader *reader, struct lines *lines, char *line,
                      struct error *error)
{
    struct header header;
    struct frame_line frame;
    if (!lines->indented_by_tab && parse_header(line, &header)) {
        close_sample(reader);
        return open_sample(reader, &header) ||
               error_set(error, "line %zu: more than the limit of %d events", lines->number,
                         PROFILE_MAX_METRICS - 1);
    }
    if (reader->open && parse_frame(line, &frame)) {
        reader->frames.len -= reader->header_has_frame; // the call graph repeats it
        reader->header_has_frame = false;
        add_frame(reader, &frame);
    } else if (!add_source_line(reader, line)) {
        lines_skip(lines);
    }
    return lines_check_depth(lines, reader->frames.len, error);
}

bool perf_script_read(struct bytes text, const char *name, struct profile *profile,
                      struct error *error)
{
    AUTO_LINES struct lines lines = { .rest = text };
    struct perf_reader reader = { .profile = profile };
    profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    bool ok = true;
    for (char *line; ok && (line = lines_next(&lines));)
        ok = *line == '#' || read_line(&reader, &lines, line, error);
    close_sample(&reader);
    vec_free(&reader.frames);
    vec_free(&reader.lines);
    lines_report_skipped(&lines, name, "a sample's header or a frame", profile);
    profile->period_type = profile->metrics.items[profile->metrics.len > 1];
    profile->default_metric = profile->period_type.name;
    return ok;
}
