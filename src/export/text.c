#include "export/text.h"

#include "base/text.h"
#include "query/units.h"

static const char *const replacements[][128] = {
    [SYNTAX_FOLDED] = { [';'] = ":" },
    [SYNTAX_DOT] = { ['"'] = "\\\"", ['\\'] = "\\\\", ['&'] = "&amp;" },
    [SYNTAX_XML] = { ['"'] = "&quot;", ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;" },
};

void export_add_text(buffer *out, const char *text, enum syntax syntax)
{
    AUTO_VEC buffer printable = { 0 };
    text_add_printable(&printable, text);
    for (const char *at = buffer_text(&printable); *at; at++) {
        uint8_t byte = (uint8_t)*at;
        if (text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf")) {
            buffer_add_byte(out, '?'); // XML forbids U+FFFE and U+FFFF
            at += 2;
        } else if (byte < ARRAY_LEN(replacements[0]) && replacements[syntax][byte]) {
            buffer_add_text(out, replacements[syntax][byte]);
        } else {
            buffer_add_byte(out, byte);
        }
    }
}

void export_add_frame(buffer *out, const struct selection *selection, uint32_t frame,
                      enum syntax syntax)
{
    AUTO_VEC buffer description = { 0 };
    selection_describe(selection, frame, &description);
    export_add_text(out, buffer_text(&description), syntax);
}

void export_add_amount(buffer *out, const struct selection *selection, int64_t value,
                       enum syntax syntax)
{
    export_add_text(out, amount_format(value, selection->unit).text, syntax);
    buffer_printf(out, " (%.2f%%)", value_percent(value, selection->total));
}

void export_add_title(buffer *out, const struct selection *selection, enum syntax syntax)
{
    enum {
        LONGEST_SUBJECT = 100
    };
    const struct profile *profile = selection->profile;
    const char *subject = profile_fact(profile, FACT_COMMAND);
    if (!subject)
        subject = path_basename(
            profile_text(profile, profile->mappings.items[profile->mappings.len > 1].file));
    AUTO_FREE char *title =
        xasprintf("%s%s%.*s%s", selection->metric_name, *subject ? " of " : "",
                  (int)text_whole_length(subject, LONGEST_SUBJECT), subject,
                  profile_is_unfinished(profile) ? " (unfinished recording)" : "");
    export_add_text(out, title, syntax);
}
