// Folded stacks: "root;caller;leaf COUNT" on each line. FlameGraph's difffolded.pl writes two
// counts, from before and after a change.
#include "base/text.h"
#include "formats/lines.h"
#include "formats/readers.h"
#include "formats/unread_formats.h"

#include <math.h>

enum {
    LINES_TRIED = 200,
    MOST_COUNTS = 2
};

struct folded_reader {
    struct profile *profile;
    u32_vec location_of_name;
    buffer last_frames; // and their sample: a tool that does not add up repeats its lines
    uint32_t last_sample;
    int64_t totals[MOST_COUNTS];
    double carries[MOST_COUNTS];
    bool rounded;
};

struct count {
    int64_t whole;
    double fraction; // in place of that, when it is no integer
};

// A name may start with '#' too, as Julia's closures do.
static bool is_comment(const char *line)
{
    return text_starts_with(line, "# ") || text_starts_with(line, "// ") || text_equal(line, "#");
}

// Cuts the last count off the line.
static bool take_count(char *line, struct count *count)
{
    char *word = line + strlen(line);
    while (word > line && !is_blank(word[-1]))
        word--;
    *count = (struct count){ 0 };
    if (word == line || is_comment(line) || word[strspn(word, DIGITS "+-.eE")])
        return false;
    if (!text_parse_i64(word, &count->whole)) {
        count->whole = 0;
        if (!text_parse_double(word, &count->fraction))
            return false;
    }
    while (is_blank(word[-1]))
        *--word = '\0';
    return true;
}

// Whether the text before a count is rather that of a report, a log or a table. Names have blanks
// too, but mostly inside brackets, or beside C++'s "::".
static bool is_prose(const char *text)
{
    bool has_letter = false, has_blank = false, has_gap = false, root_has_blank = false;
    bool is_root = true;
    int depth = 0;
    for (const char *at = text; *at; at++) {
        depth += (*at == '(' || *at == '<' || *at == '[' || *at == '{') -
                 (depth && (*at == ')' || *at == '>' || *at == ']' || *at == '}'));
        is_root &= *at != ';';
        has_letter |= (uint8_t)*at >= 'A';
        if (depth || !is_blank(*at) || at[1] == '(' || at[1] == '[')
            continue;
        has_blank = true;
        root_has_blank |= is_root;
        has_gap |= *at == '\t' || is_blank(at[1]);
    }
    char last = text[strlen(text) - 1];
    // An Objective-C selector ends in a colon, but inside its brackets.
    if (!has_letter || has_gap || strchr(":,", last) || (last == '=' && has_blank) ||
        (is_digit(*text) && root_has_blank))
        return true;
    bool is_nested = !is_root && !strstr(text, "; ");
    return has_blank && !is_nested && !strstr(text, "::");
}

struct survey {
    size_t stacks, nested, pairs, counted, others;
};

static struct survey survey_of(struct bytes text)
{
    AUTO_LINES struct lines lines = { .rest = text };
    struct survey survey = { 0 };
    for (char *line; lines.number < LINES_TRIED && (line = lines_next(&lines));) {
        struct count count;
        if (memchr(lines.current.items, 0, lines.current.len))
            return (struct survey){ 0 };
        if (!take_count(line, &count)) {
            survey.others += !is_comment(line);
            continue;
        }
        bool is_nested = strchr(line, ';');
        bool is_pair = take_count(line, &count);
        bool is_stack = !is_prose(line);
        survey.counted++;
        survey.pairs += is_pair;
        survey.stacks += is_stack;
        survey.nested += is_stack && is_nested;
        survey.others += !is_stack;
    }
    return survey;
}

bool folded_detect(struct bytes text)
{
    struct survey survey = survey_of(text);
    // Any log has a few lines that end in a number, and any table has several numbers in a line.
    if (survey.nested)
        return survey.stacks >= survey.others;
    return survey.stacks > 4 * (survey.others + survey.pairs) && !unread_format_advice(text);
}

static uint32_t location_named(struct folded_reader *reader, const char *name, size_t length)
{
    str_id id = strtab_add_n(&reader->profile->strings, name, length);
    vec_resize(&reader->location_of_name, reader->profile->strings.texts.len);
    uint32_t *location = &reader->location_of_name.items[id];
    if (!*location)
        *location = profile_named_location(reader->profile, profile_text(reader->profile, id),
                                           ORIGIN_NATIVE);
    return *location;
}

static bool find_sample(struct folded_reader *reader, const struct lines *lines, const char *frames,
                        struct error *error)
{
    if (reader->last_frames.len && text_equal(frames, buffer_text(&reader->last_frames)))
        return true;
    uint32_t stack = 0;
    size_t depth = 0;
    for (const char *at = frames; *at && depth <= PROFILE_MAX_DEPTH;) {
        const char *name = skip_blanks(at), *end = name + strcspn(name, ";");
        at = end + (*end == ';');
        while (end > name && is_blank(end[-1]))
            end--;
        if (end > name) {
            stack = profile_stack(reader->profile, stack,
                                  location_named(reader, name, (size_t)(end - name)));
            depth++;
        }
    }
    reader->last_frames.len = 0;
    buffer_add_text(&reader->last_frames, frames);
    reader->last_sample = profile_sample(reader->profile, stack, 0);
    return lines_check_depth(lines, depth, error);
}

static bool read_line(struct folded_reader *reader, struct lines *lines, char *line,
                      struct error *error)
{
    struct count counts[MOST_COUNTS];
    size_t metrics = reader->profile->metrics.len;
    if (!take_count(line, &counts[metrics - 1])) {
        if (!is_comment(line))
            lines_skip(lines);
        return true;
    }
    if (metrics > 1 && !take_count(line, &counts[0]))
        return error_set(error,
                         "line %zu has one count, but the first lines have two; give all the same",
                         lines->number);
    if (!find_sample(reader, lines, line, error))
        return false;
    for (size_t i = 0; i < metrics; i++) {
        int64_t rounded = round_with_carry(counts[i].fraction, &reader->carries[i]);
        reader->rounded |= (double)rounded != counts[i].fraction;
        if (fabs(counts[i].fraction) >= 0x1p62 ||
            !add_within_range(&reader->totals[i], counts[i].whole + rounded))
            return error_set(error, "line %zu: " OUT_OF_RANGE, lines->number);
        profile_values(reader->profile, reader->last_sample)[i] += counts[i].whole + rounded;
    }
    return true;
}

static const struct finding_kind TWO_COUNTS = {
    "two-counts", SEVERITY_WARNING,
    "{subject}: each line ends in two numbers, which were read as the metrics `before` and "
    "`after`. If the first belongs to a name, join it to that with an underscore."
};

bool folded_read(struct stream *input, const char *name, struct profile *profile,
                 struct error *error)
{
    struct survey survey = survey_of(lines_peek(input));
    if (survey.pairs == survey.counted) {
        profile_add_metric(profile, "before", UNIT_COUNT);
        profile_add_metric(profile, "after", UNIT_COUNT);
        profile_add_finding(profile, (struct finding){ &TWO_COUNTS, .subject = name });
    } else {
        profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    }
    AUTO_LINES struct lines lines = { .stream = input };
    struct folded_reader reader = { .profile = profile };
    bool ok = true;
    for (char *line; ok && (line = lines_next(&lines));)
        ok = read_line(&reader, &lines, line, error);
    vec_free(&reader.location_of_name);
    vec_free(&reader.last_frames);
    lines_report_skipped(&lines, name, "\"frame;frame COUNT\"", profile);
    if (reader.rounded)
        report_rounding(profile, name);
    return ok;
}
