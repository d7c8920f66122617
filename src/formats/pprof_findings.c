#include "formats/pprof_findings.h"

#include "base/text.h"
#include "formats/pprof_fields.h"
#include "profile/sentence.h"

#include <math.h>

enum {
    LIST_ENTRY = 1
};

enum finding_field {
    CODE = 1,
    SEVERITY,
    SENTENCE,
    SUBJECT,
    DETAIL,
    WORST_OF_SEVERAL,
    FIRST_AMOUNT
};

void pprof_encode_findings(const struct profile *profile, buffer *out)
{
    vec_for_each (record, &profile->attached.findings) {
        size_t begun = pb_begin(out, LIST_ENTRY);
        pb_add_numbers(out, record->code, record->severity, record->sentence, record->subject,
                       record->detail, record->is_worst_of_several);
        for (unsigned i = 0; i < FINDING_AMOUNTS; i++)
            pb_add_number(out, FIRST_AMOUNT + i, (uint64_t)record->amounts[i]);
        pb_end(out, begun);
    }
}

void pprof_add_warning_texts(const struct profile *profile, buffer *out)
{
    CLEANUP(string_vec_free) string_vec texts = profile_warnings(profile);
    size_t index = profile->strings.texts.len;
    vec_for_each (text, &texts) {
        pb_add_text(out, PPROF_STRING, PPROF_ORIGINAL_STRING,
                    (struct bytes){ (const uint8_t *)*text, strlen(*text) });
        pb_add_record(out, PPROF_WARNING, index++);
    }
}

static void read_finding(struct pprof_reader *reader, const uint64_t *value)
{
    struct finding_record record = {
        .code = reader_string(reader, value[CODE]),
        .subject = reader_string(reader, value[SUBJECT]),
        .detail = reader_string(reader, value[DETAIL]),
        .sentence = reader_string(reader, value[SENTENCE]),
        .severity = MIN(value[SEVERITY], SEVERITY_WARNING),
        .is_worst_of_several = value[WORST_OF_SEVERAL],
    };
    for (unsigned i = 0; i < FINDING_AMOUNTS; i++)
        record.amounts[i] = (int64_t)value[FIRST_AMOUNT + i];
    if (reader_expect(reader, finding_code_is_valid(profile_text(reader->profile, record.code)),
                      "a finding's code is malformed"))
        profile_add_finding_record(reader->profile, record);
}

void reader_findings(struct pprof_reader *reader, struct cursor list)
{
    profile_clear_findings(reader->profile);
    for (struct pb_field field; !reader->problem && pb_next(&list, &field);) {
        if (field.number == LIST_ENTRY) {
            struct pb_record record = reader_record(reader, field.body);
            read_finding(reader, record.value);
        }
    }
}

// Makes an amount of the count or percentage that an old warning starts with, so that the ranks of
// an old job still merge into one warning. This is the only place that looks into a sentence.
static bool split_leading_figure(const char *text, struct finding_kind *kind,
                                 struct finding *finding)
{
    size_t length = strspn(text, "0123456789.");
    bool is_percent = text[length] == '%', has_tenths = memchr(text, '.', length);
    double figure = strtod(text, NULL);
    if (!length || text[length + is_percent] != ' ' || !(figure < 1e15))
        return false;
    kind->sentence = !is_percent  ? "{0}{detail}"
                     : has_tenths ? "{0/1%}{detail}"
                                  : "{0/1%%}{detail}";
    finding->detail = text + length + is_percent;
    finding->amounts[0] = llround(is_percent ? 10 * figure : figure);
    finding->amounts[1] = is_percent ? 1000 : 0;
    AUTO_VEC buffer again = { 0 };
    sentence_fill(kind->sentence, "", finding->detail, finding->amounts, &again);
    return text_equal(buffer_text(&again), text);
}

void reader_warning_text(struct pprof_reader *reader, const char *text)
{
    static const struct finding_kind plain = { FINDING_UNCLASSIFIED, SEVERITY_WARNING, "{detail}" };
    struct finding_kind kind = plain;
    struct finding finding = { .kind = &kind };
    if (!split_leading_figure(text, &kind, &finding))
        finding = (struct finding){ &plain, .detail = text };
    profile_add_finding(reader->profile, finding);
}
