// The text of `perf script`. A sample is a header, then its frames from the leaf up:
//
//     COMMAND PID/TID [CPU] MISC TIME: PERIOD EVENT: ... FRAME, when there is no call graph
//     <tab>    ADDRESS SYMBOL+0xOFFSET (FILE or "inlined")
//       SOURCE:LINE
//
// With -F, any field but the address may be missing. A command may hold blanks and numbers, so the
// widths to which perf pads its fields tell them apart.
#include "base/text.h"
#include "formats/lines.h"
#include "formats/named_code.h"
#include "formats/perf_samples.h"
#include "formats/readers.h"
#include "os/clock.h"

#define HEX_DIGITS DIGITS "abcdef"
#define SIDE_EVENT "PERF_RECORD_"

// Each with the blank before it.
enum {
    ID_WIDTH = 6,
    PERIOD_WIDTH = 11,
    ADDRESS_WIDTH = 17
};

struct span {
    const char *start;
    size_t length;
};

struct header {
    struct span command, event;
    uint64_t pid, tid, period;
    int64_t time_ns;
    bool has_pid, has_tid, has_time, has_period;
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
    struct perf_samples samples;
    struct perf_sample sample;       // the open one
    VEC(struct script_frame) frames; // of it, from the leaf
    VEC(struct line) lines;
    bool is_open, header_has_frame;
    bool has_headers, has_full_headers; // a full one has a time or an event
    str_id first_clock;
    int64_t lost;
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

static const char *after_word(const char *at)
{
    at = skip_blanks(at);
    return at + strcspn(at, " \t");
}

static void scan_ids(const char **at, size_t least_width, struct header *header)
{
    const char *end = *at;
    uint64_t pid, tid;
    if (!scan_id(&end, &pid) || (size_t)(end - *at) < least_width)
        return;
    tid = pid;
    bool has_pid = *end == '/';
    if ((has_pid && !(scan_literal(&end, "/") && scan_id(&end, &tid))) || !ends_word(end) ||
        MAX(pid, tid) > UINT32_MAX)
        return;
    *header = (struct header){ .pid = pid, .tid = tid, .has_pid = has_pid, .has_tid = true };
    *at = end;
}

// The CPU, and the fields `misc` and `tod`. Returns whether there is a CPU.
static bool skip_unused_fields(const char **at)
{
    const char *end = *at;
    uint64_t cpu;
    bool has_cpu = scan_literal(&end, "[") && scan_id(&end, &cpu) && scan_literal(&end, "]");
    *at = has_cpu ? end : *at;
    const char *word = skip_blanks(*at);
    size_t length = strspn(word, "KUHGgMESp");
    if (length && length < 4 && is_blank(word[length]) && is_blank(word[length + 1]))
        word = skip_blanks(*at = word + length);
    if (strspn(word, DIGITS) == 4 && word[4] == '-')
        *at = after_word(after_word(word));
    return has_cpu;
}

static bool is_full(const struct header *header)
{
    return header->has_time || header->event.length;
}

// Reads what follows the command, which ends at `at`. `limit` is where a frame or the line ends it.
static bool parse_fields(const char *line, const char *at, const char *limit, bool is_padded,
                         struct header *header)
{
    const char *command_end = at;
    *header = (struct header){ 0 };
    scan_ids(&at, is_padded && at > line ? ID_WIDTH : 0, header);
    skip_unused_fields(&at);
    header->has_time = scan_time(&at, &header->time_ns);
    const char *end = at;
    header->has_period = scan_decimal(&end, &header->period) && ends_word(end) && end <= limit &&
                         (!is_padded || end - at >= PERIOD_WIDTH);
    at = header->has_period ? end : at;
    header->period = header->has_period ? header->period : 1;
    const char *event = skip_blanks(at);
    end = after_word(at);
    if (end - event > 1 && end[-1] == ':' && event + strspn(event, DIGITS ".") < end - 1) {
        header->event = (struct span){ event, (size_t)(end - event) - 1 };
        at = end;
    }
    header->command = (struct span){ line, (size_t)(command_end - line) };
    header->rest = at;
    if (!is_padded)
        return header->has_tid && is_full(header) && command_end > line;
    // The first word of "kworker/0:1 pool:  12  3.5: cycles:" is no event.
    bool is_mere_name = !header->has_tid && !header->has_time && !header->has_period;
    return (is_full(header) && !is_mere_name) || skip_blanks(at) >= limit;
}

// Tries each word as the command's last, and then each again in a text whose padding was lost.
static bool parse_header(const char *line, const char *limit, struct header *header)
{
    enum {
        LONGEST_COMMAND = 64
    };
    struct header padded = { 0 };
    for (const char *at = line; !padded.rest && at <= limit && at - line < LONGEST_COMMAND;
         at = *at ? after_word(at) : limit + 1)
        if (parse_fields(line, at, limit, true, header))
            padded = *header;
    for (const char *at = line; !padded.has_tid && *at && at - line < LONGEST_COMMAND;
         at = after_word(at))
        if (parse_fields(line, at, limit, false, header))
            return true;
    *header = padded;
    return padded.rest;
}

// The parenthesis that closes the one at `open`, or NULL.
static const char *closing(const char *open)
{
    for (int depth = 0; *open; open++) {
        depth += (*open == '(') - (*open == ')');
        if (!depth)
            return open;
    }
    return NULL;
}

// Where the binary's name opens. More fields may follow it, and C++ has parentheses of its own.
static const char *find_object(const char *start)
{
    const char *last = NULL;
    for (const char *open = start; (open = strchr(open, '(')); open++) {
        if (open > start && !is_blank(open[-1]))
            continue;
        const char *close = closing(open);
        if (!close)
            break;
        if (!close[1] || (is_blank(close[1]) && (open[1] == '/' || open[1] == '[')))
            last = open;
        open = close;
    }
    return last;
}

static struct span without_offset(const char *start, const char *end)
{
    while (end > start && is_blank(end[-1]))
        end--;
    const char *digits = end;
    while (digits > start && strchr(HEX_DIGITS, digits[-1]))
        digits--;
    if (digits - start >= 3 && text_starts_with(digits - 3, "+0x"))
        end = digits - 3;
    return (struct span){ start, (size_t)(end - start) };
}

static bool parse_frame(const char *at, struct frame_line *frame)
{
    if (!scan_hex(&at, &frame->address) || !ends_word(at))
        return false;
    const char *start = skip_blanks(at), *open = find_object(start);
    frame->object = open ? without_offset(open + 1, closing(open)) : (struct span){ "", 0 };
    frame->symbol = without_offset(start, open ? open : start + strlen(start));
    return true;
}

// The frame on a header's line, or NULL. Padded numbers such as a data address may come before it.
static const char *find_own_frame(const char *whole)
{
    const char *found = NULL;
    bool has_symbol = false;
    for (const char *at = whole, *end; *at; at = end) {
        const char *word = skip_blanks(at), *next = skip_blanks(end = after_word(at));
        if (word + strspn(word, HEX_DIGITS) != end || end - word > 16 ||
            end - at < ADDRESS_WIDTH - (at == whole))
            continue;
        // A command is padded to 16 as well, and may be called `dd`.
        if (at == whole && (is_digit(*next) || end - word < 4))
            continue;
        if (*next || !has_symbol)
            found = word;
        has_symbol |= *next && end + 1 == next;
    }
    return found;
}

// An editor may have made spaces of the tab.
static bool is_indented_as_frame(const char *whole)
{
    const char *word = skip_blanks(whole), *end = word + strspn(word, HEX_DIGITS);
    return end > word && ends_word(end) && (*whole == '\t' || end - whole > ADDRESS_WIDTH);
}

// Sets `*frame_at` to the header's own frame, or NULL.
static bool parse_header_line(const char *whole, struct header *header, const char **frame_at)
{
    const char *line = skip_blanks(whole);
    *frame_at = find_own_frame(whole);
    if (!parse_header(line, *frame_at ? *frame_at : line + strlen(line), header))
        return false;
    struct frame_line frame;
    if (!*frame_at && parse_frame(header->rest, &frame) && frame.object.length)
        *frame_at = header->rest;
    return true;
}

static bool is_path(struct span object)
{
    return object.length && (*object.start == '/' || *object.start == '[');
}

bool perf_script_detect(struct bytes text)
{
    enum {
        LINES_TRIED = 20
    };
    AUTO_LINES struct lines lines = { .rest = text };
    bool after_full_header = false;
    int tried = 0, timed = 0, addresses = 0, with_letters = 0;
    for (char *line; tried < LINES_TRIED && (line = lines_next(&lines)); tried += *line != '#') {
        const char *whole = lines_whole(&lines), *own = NULL;
        struct header header;
        struct frame_line frame;
        if (*line == '#')
            continue;
        bool is_padded = *whole == '\t' && after_word(whole) - whole == ADDRESS_WIDTH;
        if ((after_full_header || is_padded) && parse_frame(line, &frame) &&
            (frame.object.length || *whole == '\t'))
            return true;
        bool is_header = parse_header_line(whole, &header, &own);
        after_full_header = is_header && is_full(&header) && header.has_tid;
        if (is_header && own && parse_frame(own, &frame) &&
            (is_path(frame.object) || (after_full_header && frame.object.length)))
            return true;
        if (after_full_header && strstr(line, " " SIDE_EVENT))
            return true;
        timed += after_full_header && header.has_time && header.event.length;
        addresses += is_header && own && *own != '0';
        with_letters += is_header && own && strspn(own, DIGITS) < strspn(own, HEX_DIGITS);
    }
    return tried && (timed == tried || (addresses == tried && with_letters));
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
        struct function function = { .name = frames[i].name,
                                     .system_name = frames[i].name,
                                     .file = frames[i].file };
        vec_push(&reader->lines,
                 (struct line){ profile_function(reader->profile, function), frames[i].line, 0 });
    }
    struct location location = { .address = outer.address,
                                 .mapping = named_mapping(reader->profile, outer.object),
                                 .line_count = (uint32_t)reader->lines.len };
    return profile_location(reader->profile, location, reader->lines.items);
}

static bool close_sample(struct perf_reader *reader, struct error *error)
{
    if (!reader->is_open)
        return true;
    reader->is_open = false;
    reader->sample.stack = 0;
    while (reader->frames.len)
        reader->sample.stack =
            profile_stack(reader->profile, reader->sample.stack, take_location(reader));
    return perf_samples_add(&reader->samples, &reader->sample, error);
}

// Returns 0 past the limit.
static uint32_t event_metric(struct perf_reader *reader, const struct header *header)
{
    struct profile *profile = reader->profile;
    str_id event =
        header->event.length ? intern(profile, header->event) : profile_string(profile, "events");
    const char *name = profile_text(profile, event);
    bool is_time = header->has_period && perf_event_is_clock(name);
    // The first clock is the CPU time. A second one must not be added to it.
    if (is_time && !reader->first_clock)
        reader->first_clock = event;
    name = event == reader->first_clock ? METRIC_CPU : name;
    int metric = profile_find_metric(profile, name);
    if (metric > 0)
        return (uint32_t)metric;
    if (metric == 0 || profile->metrics.len == PROFILE_MAX_METRICS)
        return 0;
    return profile_add_metric(profile, name, is_time ? UNIT_NANOSECONDS : UNIT_COUNT);
}

static bool open_sample(struct perf_reader *reader, const struct lines *lines,
                        const struct header *header, const char *frame_at, struct error *error)
{
    if (!close_sample(reader, error))
        return false;
    reader->sample = (struct perf_sample){ .metric = event_metric(reader, header),
                                           .period = (int64_t)header->period,
                                           .time_ns = header->time_ns,
                                           .pid = (uint32_t)header->pid,
                                           .tid = (uint32_t)header->tid,
                                           .command = intern(reader->profile, header->command),
                                           .has_pid = header->has_pid,
                                           .has_tid = header->has_tid,
                                           .has_time = header->has_time };
    if (!reader->sample.metric)
        return error_set(error, "line %zu: more than the limit of %d events", lines->number,
                         PROFILE_MAX_METRICS - 1);
    struct frame_line frame;
    reader->is_open = true;
    reader->header_has_frame = frame_at && parse_frame(frame_at, &frame);
    if (reader->header_has_frame)
        add_frame(reader, &frame);
    return true;
}

// What the options --show-*-events print is no sample.
static bool read_side_event(struct perf_reader *reader, const char *event, struct error *error)
{
    uint64_t lost;
    if (scan_literal(&event, SIDE_EVENT "LOST") && scan_literal(&event, "lost") &&
        scan_decimal(&event, &lost))
        reader->lost += (int64_t)MIN(lost, UINT32_MAX);
    reader->has_headers = true;
    return close_sample(reader, error);
}

// Fields that perf prints after a call graph: instructions, registers, branches and source text.
static bool is_trailer(const char *line)
{
    static const char *const starts[] = { "ilen:", "insn:",   "ABI:",   "IPC:",
                                          "|",     "[0/net:", "4/user:" };
    for (size_t i = 0; i < ARRAY_LEN(starts); i++)
        if (text_starts_with(line, starts[i]))
            return true;
    return text_starts_with(line, "0x") && line[2 + strspn(line + 2, HEX_DIGITS)] == '/';
}

static bool read_frame(struct perf_reader *reader, const struct lines *lines,
                       const struct frame_line *frame, struct error *error)
{
    static const struct header none = { .command.start = "", .period = 1 };
    if (!reader->has_headers && (lines->follows_blank || !reader->is_open) &&
        !open_sample(reader, lines, &none, NULL, error))
        return false;
    if (!reader->is_open) // the call graph of a side event
        return true;
    reader->frames.len -= reader->header_has_frame; // the call graph repeats it
    reader->header_has_frame = false;
    add_frame(reader, frame);
    return lines_check_depth(lines, reader->frames.len, error);
}

static bool read_line(struct perf_reader *reader, struct lines *lines, char *line,
                      struct error *error)
{
    const char *whole = lines_whole(lines), *frame_at = NULL;
    struct header header;
    struct frame_line frame;
    bool is_frame = is_indented_as_frame(whole) && parse_frame(line, &frame);
    if (is_frame && *whole == '\t')
        return read_frame(reader, lines, &frame, error);
    const char *side_event = strstr(line, SIDE_EVENT);
    if (side_event && (side_event == line || is_blank(side_event[-1])))
        return read_side_event(reader, side_event, error);
    if (*line == '#' || is_trailer(line))
        return true;
    bool is_header = parse_header_line(whole, &header, &frame_at);
    if (!is_header || !is_full(&header)) {
        bool is_source = line - whole == 2 && !frame_at;
        if ((is_frame || (reader->has_full_headers && reader->is_open)) &&
            parse_frame(line, &frame))
            return read_frame(reader, lines, &frame, error);
        if ((is_source || reader->has_full_headers) && add_source_line(reader, line))
            return true;
        if (!is_header || reader->has_full_headers) {
            lines_skip(lines);
            return true;
        }
    }
    // Until now only a title or a message of perf's was taken for a header.
    if (is_full(&header) && !reader->frames.len && !reader->has_full_headers)
        reader->is_open = false;
    // So was a line that has only a command, if no frame has followed it.
    if (!reader->has_full_headers && !reader->frames.len && !reader->sample.has_tid)
        reader->is_open = false;
    reader->has_headers = true;
    reader->has_full_headers |= is_full(&header);
    return open_sample(reader, lines, &header, frame_at, error);
}

bool perf_script_read(struct stream *input, const char *name, struct profile *profile,
                      struct error *error)
{
    AUTO_LINES struct lines lines = { .stream = input };
    struct perf_reader reader = { .profile = profile };
    perf_samples_init(&reader.samples, profile, FORMAT_PERF_SCRIPT);
    bool ok = true;
    for (char *line; ok && (line = lines_next(&lines));)
        ok = read_line(&reader, &lines, line, error);
    ok = ok && close_sample(&reader, error);
    perf_samples_finish(&reader.samples, name, reader.lost);
    vec_free(&reader.frames);
    vec_free(&reader.lines);
    lines_report_skipped(&lines, name, "a sample's header or a frame", profile);
    if (ok && profile->stacks.len == 1)
        return error_set(error, "this output of `perf script` has no frames; add `-F +ip,+sym`, or "
                                "give Auger the perf.data itself");
    return ok;
}
