// Folded stacks: "root;caller;leaf COUNT" on each line.
#include "base/text.h"
#include "formats/lines.h"
#include "formats/readers.h"

struct folded_reader {
    struct profile *profile;
    u32_vec location_of_name;
    double carry;
    bool rounded;
};

struct folded_line {
    const char *frames;
    int64_t count;
    double fraction; // in place of the count, when that is no integer
};

// A name may start with '#' too, as Julia's closures do.
static bool is_comment(const char *line)
{
    return text_starts_with(line, "# ") || text_starts_with(line, "// ") || text_equal(line, "#");
}

// Cuts the count off the line.
static bool parse_line(char *line, struct folded_line *parsed)
{
    char *count = line + strlen(line);
    while (count > line && !is_blank(count[-1]))
        count--;
    *parsed = (struct folded_line){ .frames = line };
    if (count == line || is_comment(line) || count[strspn(count, "0123456789+-.eE")])
        return false;
    if (!text_parse_i64(count, &parsed->count)) {
        parsed->count = 0;
        if (!text_parse_double(count, &parsed->fraction))
            return false;
    }
    while (is_blank(count[-1]))
        *--count = '\0';
    return true;
}

bool folded_detect(struct bytes text)
{
    enum {
        LINES_TRIED = 200
    };
    AUTO_LINES struct lines lines = { .rest = text };
    size_t stacks = 0, nested = 0, others = 0;
    for (char *line; stacks + others < LINES_TRIED && (line = lines_next(&lines));) {
        struct folded_line parsed;
        if (memchr(lines.current.items, 0, lines.current.len))
            return false;
        if (parse_line(line, &parsed)) {
            stacks++;
            nested += strchr(line, ';') != NULL;
        } else {
            others += !is_comment(line);
        }
    }
    // Any log has a few lines that end in a number.
    return nested ? stacks >= others : stacks > 4 * others;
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

// Returns the stack's depth.
static size_t add_line(struct folded_reader *reader, const struct folded_line *line)
{
    uint32_t stack = 0;
    size_t depth = 0;
    for (const char *at = line->frames; *at && depth <= PROFILE_MAX_DEPTH;) {
        const char *name = skip_blanks(at), *end = strchrnul(name, ';');
        at = end + (*end == ';');
        while (end > name && is_blank(end[-1]))
            end--;
        if (end > name) {
            stack = profile_stack(reader->profile, stack,
                                  location_named(reader, name, (size_t)(end - name)));
            depth++;
        }
    }
    int64_t rounded = round_with_carry(line->fraction, &reader->carry);
    reader->rounded |= (double)rounded != line->fraction;
    int64_t *value = profile_values(reader->profile, profile_sample(reader->profile, stack, 0));
    *value = value_sum(*value, line->count + rounded);
    return depth;
}

static const struct finding_kind COUNTS_ROUNDED = {
    "counts-rounded", SEVERITY_WARNING,
    "{subject}: fractional counts were rounded. Write them in a smaller unit to keep their "
    "precision."
};

bool folded_read(struct bytes text, const char *name, struct profile *profile, struct error *error)
{
    AUTO_LINES struct lines lines = { .rest = text };
    struct folded_reader reader = { .profile = profile };
    profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    bool ok = true;
    for (char *line; ok && (line = lines_next(&lines));) {
        struct folded_line parsed;
        if (parse_line(line, &parsed))
            ok = lines_check_depth(&lines, add_line(&reader, &parsed), error);
        else if (!is_comment(line))
            lines_skip(&lines);
    }
    vec_free(&reader.location_of_name);
    lines_report_skipped(&lines, name, "\"frame;frame COUNT\"", profile);
    if (reader.rounded)
        profile_add_finding(profile, (struct finding){ &COUNTS_ROUNDED, .subject = name });
    return ok;
}
