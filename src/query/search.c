#include "query/search.h"

#include "base/text.h"

#include <ctype.h>

static struct pattern *pattern_of_text(const char *text, size_t length)
{
    AUTO_VEC buffer source = { 0 };
    buffer_add_text(&source, "(?i)");
    for (const char *at = text; at < text + length; at++)
        buffer_printf(&source, "%s%c", ispunct((unsigned char)*at) ? "\\" : "", *at);
    struct error unused;
    return pattern_create(buffer_text(&source), &unused);
}

static bool file_matches(const struct frame *frame, const struct pattern *pattern)
{
    return *frame->file && pattern_matches(pattern, path_basename(frame->file));
}

static void mark_matches(const struct selection *selection, const struct pattern *pattern,
                         bool *matches)
{
    matches[0] = false;
    for (size_t i = 1; i < selection->frames.len; i++) {
        const struct frame *frame = &selection->frames.items[i];
        bool is_file = selection->granularity == GRANULARITY_FILES && *frame->file;
        matches[i] = pattern && ((!is_file && frame_name_matches(frame, pattern)) ||
                                 file_matches(frame, pattern));
    }
}

void search_text(const struct selection *selection, const char *text, bool *matches)
{
    AUTO_PATTERN struct pattern *whole = pattern_of_text(text, strlen(text));
    mark_matches(selection, whole, matches);
    const char *colon = strrchr(text, ':');
    int64_t line = 0;
    if (!colon || colon == text || !text_parse_i64(colon + 1, &line))
        return;
    AUTO_PATTERN struct pattern *file = pattern_of_text(text, (size_t)(colon - text));
    for (size_t i = 1; file && i < selection->frames.len; i++)
        matches[i] |= selection->frames.items[i].line == line &&
                      file_matches(&selection->frames.items[i], file);
}

bool search_regex(const struct selection *selection, const char *regex, bool *matches,
                  struct error *error)
{
    AUTO_FREE char *source = xasprintf("(?i)%s", regex);
    AUTO_PATTERN struct pattern *pattern = pattern_create(source, error);
    mark_matches(selection, pattern, matches);
    return pattern && pattern_check(pattern, error);
}
