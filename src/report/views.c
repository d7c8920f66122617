#include "report/views.h"

size_t view_limit(const struct view_request *request, size_t usual)
{
    if (request->query->limit < 0)
        return request->format == OUTPUT_TEXT ? usual : SIZE_MAX;
    return request->query->limit ? (size_t)request->query->limit : SIZE_MAX;
}

struct records view_begin_records_with(const struct view_request *request,
                                       const struct selection *selection, const char *columns,
                                       json_t *more)
{
    if (request->format == OUTPUT_CSV)
        vec_for_each (note, &selection->notes)
            request->note(*note);
    json_t *heading = records_heading(selection);
    if (more)
        json_object_update_new(heading, more);
    return records_begin(request->terminal.out, request->format, columns, heading);
}

struct records view_begin_records(const struct view_request *request,
                                  const struct selection *selection, const char *columns)
{
    return view_begin_records_with(request, selection, columns, NULL);
}

void view_print_remainder(const struct view_request *request, size_t shown, size_t count,
                          const char *noun)
{
    if (shown < count)
        terminal_line(&request->terminal, STYLE_DIM, "%zu of %zu %s; --limit 0 shows all.", shown,
                      count, noun);
}

bool view_no_match(const struct selection *selection, const struct pattern *pattern,
                   struct error *error)
{
    bool explained = !selection->entries.len && selection->notes.len;
    return error_set(error, "no sampled function matches '%.200s'. %s", pattern_source(pattern),
                     explained ? selection->notes.items[0]
                               : "'auger top --cum' lists the functions.");
}
