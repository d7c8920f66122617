#include "web/html_export.h"

#include "web/api.h"
#include "web/page.h"

enum {
    SOURCES_PER_ORDER = 25
};

static json_t *ask(struct workspace *workspace, const parameter_vec *filters, const char *route,
                   const struct parameter *own, struct error *error)
{
    AUTO_VEC parameter_vec parameters = { 0 };
    vec_for_each (filter, filters)
        if (is_filter_name(filter->name))
            vec_push(&parameters, *filter);
    for (; own->name; own++)
        vec_push(&parameters, *own);
    return api_answer(api_find_route(route), workspace, &parameters, error);
}

// Adds the source of the first functions of a table that have one, by their keys.
static bool add_sources(json_t *sources, struct workspace *workspace, const parameter_vec *filters,
                        const char *order, struct error *error)
{
    json_auto_t *top =
        ask(workspace, filters, "top", (struct parameter[]){ { "sort", order }, { 0 } }, error);
    const json_t *rows = json_object_get(top, "rows");
    for (size_t i = 0, added = 0; i < json_array_size(rows) && added < SOURCES_PER_ORDER; i++) {
        const json_t *frame = json_object_get(json_array_get(rows, i), "frame");
        const char *key = json_string_value(json_object_get(frame, "key"));
        if (!json_string_length(json_object_get(frame, "file")) || json_object_get(sources, key))
            continue;
        json_t *source = ask(workspace, filters, "source",
                             (struct parameter[]){ { "function", key }, { 0 } }, error);
        if (!source)
            return false;
        json_object_set_new(sources, key, source);
        added++;
    }
    return top != NULL;
}

bool html_export_workspace(struct workspace *workspace, const parameter_vec *filters, buffer *out,
                           struct error *error)
{
    static const struct {
        const char *route;
        struct parameter own[2];
    } saved[] = {
        { .route = "profile" },
        { .route = "summary" },
        { "flame", { { "width", "100000" } } },
        { "top", { { "limit", "10000" } } },
    };
    json_auto_t *answers = json_pack("{s{}}", "sources");
    for (size_t i = 0; i < ARRAY_LEN(saved); i++) {
        json_t *answer = ask(workspace, filters, saved[i].route, saved[i].own, error);
        if (!answer)
            return false;
        json_object_set_new(answers, saved[i].route, answer);
    }
    json_t *sources = json_object_get(answers, "sources");
    if (!add_sources(sources, workspace, filters, "flat", error) ||
        !add_sources(sources, workspace, filters, "cum", error))
        return false;
    AUTO_FREE char *text = json_dumps(answers, JSON_COMPACT);
    page_add_standalone(out, text);
    return true;
}

static bool write_html(const struct profile *profile, const struct query *query, buffer *out,
                       struct error *error)
{
    CLEANUP(workspace_clear)
    struct workspace workspace = { .profile = profile, .title = "Profile", .fixed_query = query };
    return html_export_workspace(&workspace, &(parameter_vec){ 0 }, out, error);
}

const struct export_format html_format = { "html", { ".html" }, .write_profile = write_html };
