// jemalloc:   heap_v2/RATE, then "@ ADDRESS..." and "t*: COUNTS" for each stack.
// gperftools: heap profile: COUNTS @ KIND, then "COUNTS @ ADDRESS..." for each stack.
//
// COUNTS is "LIVE_OBJECTS: LIVE_BYTES [ALL_OBJECTS: ALL_BYTES]". The memory map comes last.
// jeprof puts a table of symbols first, in a dump that it has symbolized.
#include "base/text.h"
#include "formats/heap_dump.h"
#include "formats/lines.h"
#include "formats/memory_map.h"
#include "formats/readers.h"

#include <math.h>

// In the order of the metrics.
enum {
    ALLOC_OBJECTS,
    ALLOC_SPACE,
    INUSE_OBJECTS,
    INUSE_SPACE,
    COUNTS
};

struct dump_reader {
    struct profile *profile;
    struct lines lines;
    struct memory_map map;
    u64_vec addresses;
    uint32_t label_set;
    double carries[COUNTS];
};

static void reader_deinit(struct dump_reader *reader)
{
    lines_deinit(&reader->lines);
    memory_map_deinit(&reader->map);
    vec_free(&reader->addresses);
}

static bool is_header(const char *line)
{
    return text_starts_with(line, "heap_v2/") || text_starts_with(line, "heap profile:");
}

bool heap_dump_detect(struct bytes text)
{
    enum {
        LINES_TRIED = 5 // a title or an HTTP status may come first
    };
    AUTO_LINES struct lines lines = { .rest = { text.data, MIN(text.size, 4096) } };
    const char *line;
    for (int i = 0; i < LINES_TRIED && (line = lines_next(&lines)); i++)
        if (is_header(line) || text_equal(line, "--- symbol"))
            return true;
    return false;
}

// Splits off the memory map, which is empty when the dump has none.
static struct bytes take_memory_map(struct bytes *text)
{
    static const char *const titles[] = { "MAPPED_LIBRARIES:", "--- Memory map: ---" };
    for (size_t i = 0; i < ARRAY_LEN(titles); i++) {
        const uint8_t *title = memmem(text->data, text->size, titles[i], strlen(titles[i]));
        if (title) {
            struct bytes map = { title, text->size - (size_t)(title - text->data) };
            text->size -= map.size;
            return map;
        }
    }
    return (struct bytes){ 0 };
}

// Where the last inlined function of "outer--inlinee" starts. `operator--` is one name.
static char *last_inlined_name(char *names)
{
    for (char *at = names + strlen(names); at - names > 3; at--) {
        char *dashes = at - 3;
        bool is_operator = dashes - names >= 8 && text_starts_with(dashes - 8, "operator");
        if (dashes[0] == '-' && dashes[1] == '-' && dashes[2] != '-' && !is_operator)
            return dashes + 2;
    }
    return names;
}

static bool read_symbol(struct dump_reader *reader, char *line)
{
    const char *at = line;
    uint64_t address;
    if (!text_starts_with(line, "0x") || !scan_hex(&at, &address) || !is_blank(*at))
        return false;
    AUTO_VEC VEC(struct line) lines = { 0 };
    char *names = line + (skip_blanks(at) - line);
    for (char *name = NULL; name != names;) {
        name = last_inlined_name(names);
        struct function function = { .name = profile_string(reader->profile, name) };
        vec_push(&lines, (struct line){ .function = profile_function(reader->profile, function) });
        if (name != names)
            name[-2] = '\0';
    }
    memory_map_name(&reader->map, address, lines.items, lines.len);
    return true;
}

// Reads up to the header and returns it, or NULL. Sets `*program` when a symbol table names it.
static const char *read_preamble(struct dump_reader *reader, str_id *program)
{
    for (char *line; (line = lines_next(&reader->lines));) {
        if (is_header(line))
            return line;
        if (text_starts_with(line, "binary="))
            *program = profile_string(reader->profile, path_basename(line + strlen("binary=")));
        else if (!text_starts_with(line, "---") && !read_symbol(reader, line))
            lines_skip(&reader->lines);
    }
    return NULL;
}

static bool scan_pair(const char **at, uint64_t *pair)
{
    return scan_decimal(at, &pair[0]) && scan_literal(at, ":") && scan_decimal(at, &pair[1]);
}

static bool scan_counts(const char **at, uint64_t counts[COUNTS])
{
    return scan_pair(at, &counts[INUSE_OBJECTS]) && scan_literal(at, "[") &&
           scan_pair(at, &counts[ALLOC_OBJECTS]) && scan_literal(at, "]");
}

// Return addresses become addresses within their call, from the one numbered `first_return` on.
static bool parse_addresses(const char *at, size_t first_return, u64_vec *addresses)
{
    addresses->len = 0;
    for (uint64_t address; addresses->len <= PROFILE_MAX_DEPTH && scan_hex(&at, &address);)
        vec_push(addresses, address - (addresses->len >= first_return));
    return !*at || addresses->len > PROFILE_MAX_DEPTH;
}

// An object of some size is sampled with the probability 1 - exp(-size/rate).
static double unbiasing_factor(const uint64_t *pair, int64_t rate)
{
    if (!pair[0] || !pair[1])
        return 0;
    return rate <= 1 ? 1 : 1 / (1 - exp(-((double)pair[1] / (double)pair[0]) / (double)rate));
}

static void add_sample(struct dump_reader *reader, uint32_t label_set, const int64_t added[COUNTS])
{
    uint32_t stack = memory_map_stack(&reader->map, &reader->addresses);
    int64_t *values =
        profile_values(reader->profile, profile_sample(reader->profile, stack, label_set));
    for (size_t i = 0; i < COUNTS; i++)
        values[i] = value_sum(values[i], added[i]);
}

static void add_jemalloc_sample(struct dump_reader *reader, const uint64_t counts[COUNTS])
{
    int64_t values[COUNTS];
    for (size_t i = 0; i < COUNTS; i++)
        values[i] = round_with_carry(
            (double)counts[i] * unbiasing_factor(&counts[i / 2 * 2], reader->profile->period),
            &reader->carries[i]);
    add_sample(reader, reader->label_set, values);
}

// The totals at the top do not add up once jemalloc has prepared its numbers for unbiasing, and a
// thread's numbers cannot be unbiased, so both are passed over.
static bool read_jemalloc_stacks(struct dump_reader *reader, struct error *error)
{
    bool in_stack = false, started = false;
    for (const char *line; (line = lines_next(&reader->lines));) {
        uint64_t counts[COUNTS], thread;
        if (is_header(line))
            return error_set(error,
                             "line %zu: a second dump starts here; give each as a file of its own",
                             reader->lines.number);
        if (scan_literal(&line, "@")) {
            in_stack = parse_addresses(line, 1, &reader->addresses);
            started = true;
            if (!in_stack)
                lines_skip(&reader->lines);
            if (!lines_check_depth(&reader->lines, reader->addresses.len, error))
                return false;
        } else if (scan_literal(&line, "t*:")) {
            if (in_stack && scan_counts(&line, counts))
                add_jemalloc_sample(reader, counts);
            else if (started)
                lines_skip(&reader->lines);
            in_stack = false;
        } else if (!scan_literal(&line, "t") || !scan_decimal(&line, &thread)) {
            lines_skip(&reader->lines);
        }
    }
    return true;
}

// pprof truncates each line's values, and labels it with the objects' mean size.
static void add_gperftools_sample(struct dump_reader *reader, const uint64_t counts[COUNTS])
{
    struct profile *profile = reader->profile;
    int64_t values[COUNTS];
    for (size_t i = 0; i < COUNTS; i++) {
        double value = (double)counts[i] * unbiasing_factor(&counts[i / 2 * 2], profile->period);
        values[i] = profile->period <= 1 ? (int64_t)counts[i] : (int64_t)MIN(value, 0x1p62);
    }
    const uint64_t *pair = &counts[counts[INUSE_OBJECTS] ? INUSE_OBJECTS : ALLOC_OBJECTS];
    str_id bytes = profile_string(profile, UNIT_BYTES);
    struct label size = { .key = bytes,
                          .unit = bytes,
                          .number = pair[0] ? (int64_t)(pair[1] / pair[0]) : 0 };
    add_sample(reader, profile_label_set_with(profile, reader->label_set, size), values);
}

static bool read_gperftools_stacks(struct dump_reader *reader, struct error *error)
{
    for (const char *line; (line = lines_next(&reader->lines));) {
        uint64_t counts[COUNTS];
        if (is_header(line))
            return error_set(error,
                             "line %zu: a second dump starts here; give each as a file of its own",
                             reader->lines.number);
        if (scan_counts(&line, counts) && scan_literal(&line, "@") &&
            parse_addresses(line, 0, &reader->addresses)) {
            if (!lines_check_depth(&reader->lines, reader->addresses.len, error))
                return false;
            add_gperftools_sample(reader, counts);
        } else if (*line != '#') {
            lines_skip(&reader->lines);
        }
    }
    return true;
}

// The mean count of bytes between samples. 1 means that every allocation is there.
static bool parse_rate(const char *header, uint64_t *rate)
{
    const char *at = strchr(header, '@') ? strchr(header, '@') + 1 : header;
    *rate = 1;
    if (scan_literal(&at, "heap_v2/") || scan_literal(&at, "heapz_v2/"))
        return scan_decimal(&at, rate) && *rate <= INT64_MAX;
    if (scan_literal(&at, "heap/") && scan_decimal(&at, rate)) {
        *rate /= 2;
        return true;
    }
    return scan_literal(&at, "heapprofile") || scan_literal(&at, "growth") ||
           scan_literal(&at, "fragmentation");
}

static uint32_t process_labels(struct profile *profile, const char *path, str_id program)
{
    struct label labels[2];
    size_t count = 0;
    if (!program && profile->mappings.len > 1)
        program = profile_string(
            profile, path_basename(profile_text(profile, profile->mappings.items[1].file)));
    if (program)
        labels[count++] =
            (struct label){ .key = profile_string(profile, LABEL_PROCESS), .text = program };
    struct dump_name name;
    if (heap_dump_parse_name(path, &name))
        labels[count++] = (struct label){ .key = profile_string(profile, LABEL_PID),
                                          .number = (int64_t)name.pid };
    return profile_label_set(profile, labels, count);
}

static void add_metrics(struct profile *profile, uint64_t rate)
{
    profile_add_metric(profile, METRIC_ALLOC_OBJECTS, UNIT_COUNT);
    profile_add_metric(profile, METRIC_ALLOC_SPACE, UNIT_BYTES);
    profile_add_metric(profile, METRIC_INUSE_OBJECTS, UNIT_COUNT);
    profile_add_metric(profile, METRIC_INUSE_SPACE, UNIT_BYTES);
    profile->default_metric = profile_string(profile, METRIC_INUSE_SPACE);
    profile->period_type.name = profile_string(profile, "space");
    profile->period_type.unit = profile_string(profile, UNIT_BYTES);
    profile->period = (int64_t)rate;
}

static const struct finding_kind NO_MAPPED_FILES = {
    "no-mapped-files", SEVERITY_WARNING,
    "{subject} ends at line {0} with no list of mapped files. If it was cut off, stacks are "
    "missing; --binary can name the addresses of a program that is not position-independent."
};

bool heap_dump_read(struct bytes text, const char *name, struct profile *profile,
                    struct error *error)
{
    struct bytes memory_map = take_memory_map(&text);
    CLEANUP(reader_deinit) struct dump_reader reader = { .profile = profile, .lines.rest = text };
    memory_map_init(&reader.map, profile, memory_map);
    str_id program = 0;
    const char *header = read_preamble(&reader, &program);
    uint64_t rate;
    if (!header)
        return error_set(error, "line %zu: no heap dump follows the symbols", reader.lines.number);
    if (!parse_rate(header, &rate))
        return error_set(error, "line %zu: the header names no known kind of sampling",
                         reader.lines.number);
    bool is_jemalloc = text_starts_with(header, "heap_v2/"),
         has_symbols = profile->functions.len > 1;
    add_metrics(profile, rate);
    profile_set_fact(profile, FACT_HEAP_DUMP, is_jemalloc ? "jemalloc" : "gperftools");
    reader.label_set = process_labels(profile, name, program);
    if (!(is_jemalloc ? read_jemalloc_stacks : read_gperftools_stacks)(&reader, error))
        return false;
    lines_report_skipped(&reader.lines, name, "a stack or its counts", profile);
    if (!memory_map.size && !has_symbols)
        profile_add_finding(profile,
                            (struct finding){ &NO_MAPPED_FILES, name,
                                              .amounts = { (int64_t)reader.lines.number } });
    return true;
}
