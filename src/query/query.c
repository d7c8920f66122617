#include "query/query.h"

#include "base/text.h"
#include "query/units.h"

enum setting_kind {
    SET_SWITCH,
    SET_PATTERN,
    SET_WHOLE_PATTERN,
    SET_PATTERNS,
    SET_MATCHES,
    SET_TAGS,
    SET_LABELS,
    SET_MINE,
    SET_METRIC,
    SET_TIME,
    SET_GRANULARITY,
    SET_NAMED_GRANULARITY,
    SET_NATIVE,
    SET_LIMIT,
    SET_FRACTION,
};

#define FIELD(name) offsetof(struct query, name)

static const struct setting {
    const char *key;
    enum setting_kind kind;
    size_t detail; // a field's offset, or the value that a switch chooses
} settings[] = {
    { "metric", SET_METRIC, 0 },
    { "focus", SET_PATTERNS, FIELD(focus) },
    { "ignore", SET_PATTERNS, FIELD(ignore) },
    { "hide", SET_PATTERNS, FIELD(hide) },
    { "show", SET_PATTERNS, FIELD(show) },
    { "match", SET_MATCHES, FIELD(matched_texts) },
    { "match-regex", SET_MATCHES, FIELD(matched_regexes) },
    { "show-from", SET_PATTERN, FIELD(show_from) },
    { "drop-frames", SET_WHOLE_PATTERN, FIELD(drop_frames) },
    { "keep-frames", SET_WHOLE_PATTERN, FIELD(keep_frames) },
    { "tag", SET_TAGS, FIELD(tags) },
    { "tag-ignore", SET_TAGS, FIELD(ignored_tags) },
    { "track", SET_TAGS, FIELD(tracks) },
    { "by", SET_LABELS, FIELD(root_labels) },
    { "tagroot", SET_LABELS, FIELD(root_labels) },
    { "leaf", SET_LABELS, FIELD(leaf_labels) },
    { "tagleaf", SET_LABELS, FIELD(leaf_labels) },
    { "mine", SET_MINE, 0 },
    { "time", SET_TIME, 0 },
    { "type-frames", SET_SWITCH, FIELD(type_frames) },
    { "relative-percentages", SET_SWITCH, FIELD(relative_percentages) },
    { "no-inlines", SET_SWITCH, FIELD(no_inlines) },
    { "no-spawners", SET_SWITCH, FIELD(no_spawners) },
    { "signatures", SET_SWITCH, FIELD(signatures) },
    { "idle", SET_SWITCH, FIELD(show_idle) },
    { "cum", SET_SWITCH, FIELD(sort_by_cum) },
    { "native", SET_NATIVE, NATIVE_ALL },
    { "no-native", SET_NATIVE, NATIVE_NONE },
    { "granularity", SET_NAMED_GRANULARITY, 0 },
    { "functions", SET_GRANULARITY, GRANULARITY_FUNCTIONS },
    { "filefunctions", SET_GRANULARITY, GRANULARITY_FILE_FUNCTIONS },
    { "files", SET_GRANULARITY, GRANULARITY_FILES },
    { "lines", SET_GRANULARITY, GRANULARITY_LINES },
    { "addresses", SET_GRANULARITY, GRANULARITY_ADDRESSES },
    { "limit", SET_LIMIT, 0 },
    { "node-fraction", SET_FRACTION, FIELD(node_fraction) },
    { "edge-fraction", SET_FRACTION, FIELD(edge_fraction) },
};

static const struct setting *find_setting(const char *key)
{
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        if (text_equal(settings[i].key, key))
            return &settings[i];
    return NULL;
}

bool query_has_key(const char *key)
{
    return find_setting(key);
}

static void free_patterns(pattern_vec *patterns)
{
    vec_for_each (pattern, patterns)
        pattern_destroy(*pattern);
    vec_free(patterns);
}

static void free_tag_filters(tag_filter_vec *filters)
{
    vec_for_each (filter, filters)
        tag_filter_destroy(*filter);
    vec_free(filters);
}

void query_deinit(struct query *query)
{
    free(query->metric);
    free_patterns(&query->focus);
    free_patterns(&query->ignore);
    free_patterns(&query->hide);
    free_patterns(&query->show);
    pattern_destroy(query->show_from);
    pattern_destroy(query->drop_frames);
    pattern_destroy(query->keep_frames);
    free_tag_filters(&query->tags);
    free_tag_filters(&query->ignored_tags);
    free_tag_filters(&query->tracks);
    string_vec_free(&query->matched_texts);
    string_vec_free(&query->matched_regexes);
    string_vec_free(&query->root_labels);
    string_vec_free(&query->leaf_labels);
    string_vec_free(&query->mine.paths);
}

static bool means_on(const char *value)
{
    return !*value || text_equal(value, "1") || text_equal(value, "true");
}

static bool means_off(const char *value)
{
    return text_equal(value, "0") || text_equal(value, "false");
}

static bool set_switch(struct query *query, const struct setting *setting, const char *value,
                       struct error *error)
{
    bool on = means_on(value);
    if (!on && !means_off(value))
        return error_set(error, "'%s' is neither true nor false", value);
    if (text_equal(setting->key, "cum"))
        query->asks_for_flat = !on;
    if (setting->kind == SET_SWITCH)
        *(bool *)((char *)query + setting->detail) = on;
    else if (setting->kind == SET_NATIVE && (on || query->native == setting->detail))
        query->native = on ? (enum native_mode)setting->detail : NATIVE_FOLDED;
    else if (setting->kind == SET_GRANULARITY && (on || query->granularity == setting->detail))
        query->granularity = on ? (enum granularity)setting->detail : GRANULARITY_FUNCTIONS;
    return true;
}

static bool set_granularity(struct query *query, const char *value, struct error *error)
{
    const struct setting *named = find_setting(value);
    if (!named || named->kind != SET_GRANULARITY)
        return error_set(
            error, "'%s' is not one of functions, filefunctions, files, lines, addresses", value);
    query->granularity = (enum granularity)named->detail;
    return true;
}

static bool replace_pattern(struct pattern **field, struct pattern *pattern)
{
    pattern_destroy(*field);
    *field = pattern;
    return pattern;
}

static bool add_pattern(struct query *query, pattern_vec *patterns, const char *value,
                        struct error *error)
{
    if (patterns == &query->focus && patterns->len == QUERY_MAX_FOCUS)
        return error_set(error, "at most %d can be combined", QUERY_MAX_FOCUS);
    struct pattern *pattern = pattern_create(value, error);
    if (pattern)
        vec_push(patterns, pattern);
    return pattern;
}

static void add_items(string_vec *items, const char *value)
{
    while (*value) {
        size_t length = strcspn(value, ",");
        if (length)
            vec_push(items, xstrndup(value, length));
        value += length + (value[length] == ',');
    }
}

static void set_mine(struct query *query, const char *value)
{
    query->only_mine = !means_off(value);
    if (query->only_mine && !means_on(value))
        add_items(&query->mine.paths, value);
}

// An absent time leaves `*ns` as it is.
static bool parse_time(const char **text, int64_t *ns)
{
    if (!**text || **text == ':')
        return true;
    double amount;
    const char *family;
    if (!amount_parse(text, &amount, &family) || amount < 0 ||
        (family && !text_equal(family, UNIT_NANOSECONDS)))
        return false;
    amount = (family ? amount : amount * 1e9) + 0.5;
    *ns = amount < 0x1p62 ? (int64_t)amount : INT64_MAX;
    return true;
}

static bool set_time(struct query *query, const char *value, struct error *error)
{
    int64_t from_ns = 0, to_ns = INT64_MAX;
    const char *at = value;
    if (!parse_time(&at, &from_ns) || *at++ != ':' || !parse_time(&at, &to_ns) || *at)
        return error_set(error, "'%s' is not FROM:TO, such as 1.5:4, 200ms:900ms or 10:", value);
    if (from_ns >= to_ns)
        return error_set(error, "'%s' does not end after it begins", value);
    query->timed = true;
    query->from_ns = from_ns;
    query->to_ns = to_ns;
    return true;
}

static bool set_value(struct query *query, const struct setting *setting, const char *value,
                      struct error *error)
{
    void *field = (char *)query + setting->detail;
    switch (setting->kind) {
    case SET_PATTERN:
        return replace_pattern(field, pattern_create(value, error));
    case SET_WHOLE_PATTERN:
        return replace_pattern(field, pattern_create_whole(value, error));
    case SET_PATTERNS:
        return add_pattern(query, field, value, error);
    case SET_MATCHES:
        query->as_asked = query;
        vec_push((string_vec *)field, xstrdup(value));
        return true;
    case SET_TAGS:
        vec_push((tag_filter_vec *)field, tag_filter_create(value));
        return true;
    case SET_LABELS:
        add_items(field, value);
        query->grouped |= text_equal(setting->key, "by") && query->root_labels.len;
        query->keeps_leaves |= text_equal(setting->key, "leaf");
        return true;
    case SET_METRIC:
        free(query->metric);
        query->metric = xstrdup(value);
        return true;
    case SET_TIME:
        return set_time(query, value, error);
    case SET_LIMIT:
        return (text_parse_i64(value, &query->limit) && query->limit >= 0) ||
               error_set(error, "'%s' is not a whole number from 0 up", value);
    case SET_FRACTION:
        return (text_parse_double(value, field) && *(double *)field >= 0 &&
                *(double *)field <= 1) ||
               error_set(error, "'%s' is not a number from 0 to 1", value);
    default:
        return set_granularity(query, value, error);
    }
}

bool query_set(struct query *query, const char *key, const char *value, struct error *error)
{
    const struct setting *setting = find_setting(key);
    if (!setting)
        return error_set(error, "unknown option '%s'", key);
    value = value ? value : "";
    if (setting->kind == SET_MINE) {
        set_mine(query, value);
        return true;
    }
    bool is_switch = setting->kind == SET_SWITCH || setting->kind == SET_NATIVE ||
                     setting->kind == SET_GRANULARITY;
    bool accepted = is_switch ? set_switch(query, setting, value, error)
                              : !*value || set_value(query, setting, value, error);
    return accepted || error_wrap(error, "--%s", key);
}
