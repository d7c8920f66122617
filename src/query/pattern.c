#include "query/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

// Far above what a sensible expression needs on the longest C++ name.
enum {
    MOST_STEPS = 2000000
};

struct pattern {
    char *source;
    pcre2_code *code;
    pcre2_match_context *context;
    pcre2_match_data *match;
    bool *gave_up;
};

static struct pattern *compile(const char *source, uint32_t options, struct error *error)
{
    int problem;
    PCRE2_SIZE offset;
    options |= PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_DOLLAR_ENDONLY;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED, options, &problem, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR cause[200];
        pcre2_get_error_message(problem, cause, sizeof cause);
        error_format(error,
                     "bad regular expression '%.200s' at character %zu: %s; put \\ before a "
                     "character to match it literally",
                     source, (size_t)offset, (const char *)cause);
        return NULL;
    }
    // Where executable memory is denied, the interpreter does the work.
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    struct pattern *pattern = xmalloc(sizeof *pattern);
    *pattern = (struct pattern){ xstrdup(source), code, pcre2_match_context_create(NULL),
                                 pcre2_match_data_create(1, NULL), xcalloc(1, sizeof(bool)) };
    if (pattern->context)
        pcre2_set_match_limit(pattern->context, MOST_STEPS);
    return pattern;
}

struct pattern *pattern_create(const char *source, struct error *error)
{
    return compile(source, 0, error);
}

struct pattern *pattern_create_whole(const char *source, struct error *error)
{
    return compile(source, PCRE2_ANCHORED | PCRE2_ENDANCHORED, error);
}

void pattern_destroy(struct pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_match_data_free(pattern->match);
    pcre2_match_context_free(pattern->context);
    pcre2_code_free(pattern->code);
    free(pattern->gave_up);
    free(pattern->source);
    free(pattern);
}

void pattern_destroy_pointee(struct pattern **pattern)
{
    pattern_destroy(*pattern);
}

const char *pattern_source(const struct pattern *pattern)
{
    return pattern->source;
}

static int match(const struct pattern *pattern, const char *text, uint32_t options)
{
    return pcre2_match(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, options,
                       pattern->match, pattern->context);
}

bool pattern_matches(const struct pattern *pattern, const char *text)
{
    if (*pattern->gave_up)
        return false;
    int result = match(pattern, text, 0);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT)
        result = match(pattern, text, PCRE2_NO_JIT);
    *pattern->gave_up = result < 0 && result != PCRE2_ERROR_NOMATCH;
    return result >= 0;
}

bool pattern_check(const struct pattern *pattern, struct error *error)
{
    if (!pattern || !*pattern->gave_up)
        return true;
    return error_set(error,
                     "the regular expression '%.200s' takes too long to match; write it without "
                     "nested repeats",
                     pattern->source);
}
