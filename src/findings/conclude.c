// Turns a rule's verdict into a diagnosis, with its advice and the command for its evidence.
#include "base/shell.h"
#include "base/text.h"
#include "findings/rule.h"

#include <stdarg.h>
#include <stdio.h>

const char *const evidence_names[EVIDENCE_KINDS] = { "source", "instructions", "time-range",
                                                     "ranks", "memory" };

static const char *keep_text(struct inquiry *inquiry, const char *text)
{
    return arena_text(&inquiry->explanation->arena, text, strlen(text));
}

static const char *keep_formatted(struct inquiry *inquiry, const char *format, va_list arguments)
{
    char text[2048];
    vsnprintf(text, sizeof text, format, arguments);
    return keep_text(inquiry, text);
}

// A pattern for that name alone, which is printable whatever the name holds.
static void add_pattern(buffer *out, const char *name)
{
    AUTO_VEC buffer escaped = { 0 };
    for (; *name; name++)
        buffer_printf(&escaped, strchr("\\^$.|?*+()[]{}", *name) ? "\\%c" : "%c", *name);
    AUTO_VEC buffer pattern = { 0 };
    buffer_add_byte(&pattern, '^');
    text_add_printable(&pattern, buffer_text(&escaped));
    buffer_add_byte(&pattern, '$');
    shell_add_word(out, buffer_text(&pattern));
}

static void add_view(buffer *out, const struct diagnosis *diagnosis)
{
    enum evidence_kind kind = diagnosis->evidence.kind;
    bool has_listing = kind == EVIDENCE_SOURCE ? diagnosis->line && !diagnosis->evidence.by
                                               : kind == EVIDENCE_INSTRUCTIONS;
    if (has_listing) {
        buffer_add_text(out, kind == EVIDENCE_SOURCE ? "list" : "disasm");
        add_pattern(out, diagnosis->function);
    } else if (kind == EVIDENCE_RANKS || kind == EVIDENCE_MEMORY) {
        buffer_add_text(out, evidence_names[kind]);
    } else {
        buffer_add_text(out, diagnosis->line ? "top --mine --lines" : "top --cum");
    }
}

static const char *make_command(struct inquiry *inquiry, const struct diagnosis *diagnosis)
{
    const struct evidence *evidence = &diagnosis->evidence;
    AUTO_VEC buffer command = { 0 };
    buffer_add_text(&command, "auger ");
    add_view(&command, diagnosis);
    buffer_add_text(&command, inquiry->options->filters ?: "");
    uint32_t usual;
    struct error unused;
    if (evidence->kind != EVIDENCE_MEMORY &&
        query_find_metric(inquiry->profile, NULL, &usual, &unused) &&
        (int)usual != profile_find_metric(inquiry->profile, evidence->metric))
        buffer_printf(&command, " --metric %s", evidence->metric);
    if (evidence->by)
        buffer_printf(&command, " --by %s", evidence->by);
    if (evidence->kind == EVIDENCE_TIME_RANGE)
        buffer_printf(&command, " --time %.3f:%.3f", (double)evidence->from_ns / NS_PER_S,
                      (double)evidence->to_ns / NS_PER_S);
    buffer_add_text(&command, inquiry->options->files ?: "");
    return keep_text(inquiry, buffer_text(&command));
}

static double share_of(int64_t value, int64_t total)
{
    return total > 0 ? MIN((double)value / (double)total, 1) : 0;
}

void conclude(struct inquiry *inquiry, struct verdict verdict, const char *format, ...)
{
    const char *file = place_file(inquiry, verdict.place);
    struct diagnosis diagnosis = {
        .code = inquiry->code,
        .file = file,
        .function = place_function(inquiry, verdict.place),
        .line = inquiry->places.items[verdict.place].line,
        .function_id = inquiry->places.items[verdict.place].function,
        .value = verdict.value,
        .unit = verdict.unit ?: UNIT_NANOSECONDS,
        .share = share_of(verdict.value, verdict.total),
        .whole = verdict.whole ?: WHOLE_CPU,
        .saving = share_of(verdict.saving ?: verdict.value, verdict.total),
        .advice = runtimes_advice(file, verdict.topic ?: inquiry->code) ?: verdict.advice,
        .evidence = verdict.evidence,
    };
    diagnosis.advice = diagnosis.advice ? keep_text(inquiry, diagnosis.advice) : NULL;
    va_list arguments;
    va_start(arguments, format);
    diagnosis.text = keep_formatted(inquiry, format, arguments);
    va_end(arguments);
    diagnosis.evidence.metric = verdict.evidence.metric ?: METRIC_CPU;
    diagnosis.command = make_command(inquiry, &diagnosis);
    vec_push(&inquiry->explanation->findings, diagnosis);
}

const struct diagnosis *concluded(const struct inquiry *inquiry, const char *code)
{
    vec_for_each (diagnosis, &inquiry->explanation->findings)
        if (text_equal(diagnosis->code, code))
            return diagnosis;
    return NULL;
}

void add_note(struct inquiry *inquiry, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vec_push(&inquiry->explanation->notes, keep_formatted(inquiry, format, arguments));
    va_end(arguments);
}
