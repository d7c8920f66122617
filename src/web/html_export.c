// The page carries the routes' answers, for each setting of the toggles that apply to the profile.
// ui/snapshot.js reads them.
#include "web/html_export.h"

#include "base/text.h"
#include "formats/gzip.h"
#include "web/api.h"
#include "web/page.h"

enum {
    SOURCES_PER_ORDER = 25,
    MOST_OWN_SOURCES = 100,
    // Each toggle doubles the page, so one of a profile with more stacks than this has none.
    MOST_STACKS_WITH_TOGGLES = 200000,
};

const struct export_format html_format = { .name = "html", .extensions = { ".html" } };

static const struct toggle {
    const char *filter, *trait;
} toggles[] = {
    { "mine", "has_files" },
    { "signatures", "has_signatures" },
    { "no-spawners", "has_spawners" },
};

struct exporter {
    struct workspace *workspace;
    parameter_vec filters;
    json_t *info;
    json_t *answers; // many are the same under several toggles, and each is saved once
    json_t *places;  // from an answer's text to its index
    struct error *error;
};

static void exporter_deinit(struct exporter *exporter)
{
    vec_free(&exporter->filters);
    json_decref(exporter->info);
    json_decref(exporter->answers);
    json_decref(exporter->places);
}

// `own` ends with an entry that has no name.
static json_t *ask(struct exporter *exporter, const char *route, const struct parameter *own)
{
    AUTO_VEC parameter_vec parameters = { 0 };
    vec_for_each (filter, &exporter->filters)
        vec_push(&parameters, *filter);
    for (; own->name; own++)
        vec_push(&parameters, *own);
    return api_answer(api_find_route(route), exporter->workspace, &parameters, exporter->error);
}

// Puts the answer's index in `index`, and returns the answer, which the exporter owns.
static const json_t *save(struct exporter *exporter, json_t *index, const char *name,
                          const char *route, const struct parameter *own)
{
    json_auto_t *answer = ask(exporter, route, own);
    if (!answer)
        return NULL;
    AUTO_FREE char *text = json_dumps(answer, JSON_COMPACT);
    if (!json_object_get(exporter->places, text)) {
        json_object_set_new(exporter->places, text,
                            json_integer(json_int(json_array_size(exporter->answers))));
        json_array_append(exporter->answers, answer);
    }
    json_t *place = json_object_get(exporter->places, text);
    json_object_set(index, name, place);
    return json_array_get(exporter->answers, (size_t)json_integer_value(place));
}

static bool save_source(struct exporter *exporter, json_t *sources, const char *key)
{
    return !*key || json_object_get(sources, key) ||
           save(exporter, sources, key, "source",
                (struct parameter[]){ { "function", key }, { 0 } });
}

// The user's own functions by their total, under the filters that --mine does not affect.
static json_t *ask_for_own(struct exporter *exporter)
{
    AUTO_VEC parameter_vec parameters = { 0 };
    vec_for_each (filter, &exporter->filters)
        if (!text_starts_with(filter->name, "match"))
            vec_push(&parameters, *filter);
    if (!parameter_is_on(&parameters, "mine"))
        vec_push(&parameters, (struct parameter){ "mine", "1" });
    vec_push(&parameters, (struct parameter){ "sort", "cum" });
    return api_answer(api_find_route("top"), exporter->workspace, &parameters, exporter->error);
}

// Saves the source of the first functions of a table that have one, by their keys.
static bool save_first(struct exporter *exporter, json_t *sources, const json_t *top, size_t room)
{
    const json_t *rows = json_object_get(top, "rows");
    for (size_t i = 0; i < json_array_size(rows) && room; i++) {
        const json_t *frame = json_object_get(json_array_get(rows, i), "frame");
        if (!json_string_length(json_object_get(frame, "file")))
            continue;
        if (!save_source(exporter, sources, json_string_value(json_object_get(frame, "key"))))
            return false;
        room--;
    }
    return top != NULL;
}

static bool save_hottest(struct exporter *exporter, json_t *sources)
{
    bool is_small = exporter->workspace->profile->samples.len <= MOST_STACKS_WITH_TOGGLES;
    json_auto_t *own = ask_for_own(exporter);
    json_auto_t *all = ask(exporter, "top", &(struct parameter){ 0 });
    return save_first(exporter, sources, all, SOURCES_PER_ORDER) &&
           save_first(exporter, sources, own, is_small ? MOST_OWN_SOURCES : SOURCES_PER_ORDER);
}

// Saves the source that each of these findings or rows leads to.
static bool save_linked(struct exporter *exporter, json_t *sources, const json_t *rows)
{
    for (size_t i = 0; i < MIN(json_array_size(rows), SOURCES_PER_ORDER); i++)
        if (!save_source(exporter, sources,
                         json_string_value(json_object_get(json_array_get(rows, i), "key")) ?: ""))
            return false;
    return true;
}

static bool has_label(const json_t *info, const char *key)
{
    const json_t *labels = json_object_get(info, "labels");
    for (size_t i = 0; i < json_array_size(labels); i++)
        if (text_equal(json_string_value(json_array_get(labels, i)), key))
            return true;
    return false;
}

static bool save_variant(struct exporter *exporter, json_t *variant)
{
    const json_t *info = exporter->info;
    bool is_plain = json_is_false(json_object_get(info, "diff"));
    const struct {
        const char *route;
        bool applies;
        struct parameter own[4];
    } saved[] = {
        { .route = "summary", .applies = true },
        { "flame", true, { { "width", "100000" } } },
        { "top", true, { { "limit", "10000" } } },
        { "ranks",
          has_label(info, LABEL_PID) || has_label(info, LABEL_RANK) ||
              has_label(info, LABEL_PROCESS) || has_label(info, LABEL_THREAD),
          { { "limit", "50" } } },
        { .route = "findings", .applies = is_plain && has_label(info, LABEL_CATEGORY) },
        { .route = "memory",
          .applies = is_plain && json_is_true(json_object_get(info, "has_memory")) &&
                     !*parameter_text(&exporter->filters, "time") },
        { .route = "lists", .applies = is_plain },
        { "timeline",
          is_plain && json_is_true(json_object_get(info, "has_timeline")),
          { { "bins", "400" }, { "count", "64" }, { "main", "1" } } },
    };
    json_t *sources = json_object();
    json_object_set_new(variant, "sources", sources);
    if (!save_hottest(exporter, sources))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(saved); i++) {
        if (!saved[i].applies)
            continue;
        const json_t *answer =
            save(exporter, variant, saved[i].route, saved[i].route, saved[i].own);
        if (!answer || !save_linked(exporter, sources, json_object_get(answer, "findings")))
            return false;
    }
    return true;
}

// A toggle that the filters have set stays so: the page must not hold what they leave out.
static unsigned offered_toggles(const struct exporter *exporter)
{
    unsigned offered = 0;
    for (size_t i = 0; i < ARRAY_LEN(toggles); i++)
        if (json_is_true(json_object_get(exporter->info, toggles[i].trait)) &&
            !parameter_is_on(&exporter->filters, toggles[i].filter))
            offered |= 1U << i;
    return exporter->workspace->profile->samples.len > MOST_STACKS_WITH_TOGGLES ? 0 : offered;
}

// Most of the page would be answers that are seen only after a toggle, so those are compressed.
static void pack_answers(json_t *answers, size_t first)
{
    for (size_t i = first; i < json_array_size(answers); i++) {
        AUTO_FREE char *text = json_dumps(json_array_get(answers, i), JSON_COMPACT);
        AUTO_VEC buffer packed = { 0 }, digits = { 0 };
        struct gzip_writer *gzip = gzip_begin(&packed, GZIP_COMPACT);
        gzip_add(gzip, (struct bytes){ (const uint8_t *)text, strlen(text) });
        gzip_end(gzip);
        page_add_base64(&digits, buffer_bytes(&packed));
        json_array_set_new(answers, i, json_string(buffer_text(&digits)));
    }
}

// Each variant is named by its toggles, as in "mine,signatures".
static bool save_variants(struct exporter *exporter, json_t *variants)
{
    size_t given = exporter->filters.len, plain_answers = 0;
    unsigned offered = offered_toggles(exporter);
    for (unsigned chosen = 0; chosen <= offered; chosen++) {
        if (chosen & ~offered)
            continue;
        AUTO_VEC buffer name = { 0 };
        for (size_t i = 0; i < ARRAY_LEN(toggles); i++) {
            if (chosen & 1U << i) {
                buffer_printf(&name, "%s%s", name.len ? "," : "", toggles[i].filter);
                vec_push(&exporter->filters, (struct parameter){ toggles[i].filter, "1" });
            }
        }
        json_t *variant = json_object();
        json_object_set_new(variants, buffer_text(&name), variant);
        if (!save_variant(exporter, variant))
            return false;
        exporter->filters.len = given;
        plain_answers = chosen ? plain_answers : json_array_size(exporter->answers);
    }
    pack_answers(exporter->answers, plain_answers);
    return true;
}

bool html_export_workspace(struct workspace *workspace, const parameter_vec *filters, buffer *out,
                           struct error *error)
{
    CLEANUP(exporter_deinit)
    struct exporter exporter = {
        .workspace = workspace, .answers = json_array(), .places = json_object(), .error = error
    };
    json_t *named = json_array(), *variants = json_object();
    json_auto_t *page = json_pack("{so so sO}", "filters", named, "variants", variants, "answers",
                                  exporter.answers);
    vec_for_each (filter, filters) {
        if (is_filter_name(filter->name)) {
            vec_push(&exporter.filters, *filter);
            json_array_append_new(named, json_pack("[so]", filter->name, api_text(filter->value)));
        }
    }
    exporter.info = ask(&exporter, "profile", &(struct parameter){ 0 });
    if (!exporter.info || !save_variants(&exporter, variants))
        return false;
    json_object_set(page, "profile", exporter.info);
    AUTO_FREE char *text = json_dumps(page, JSON_COMPACT);
    page_add_standalone(out, text);
    return true;
}
