// The route that sends the filtered profile as a file.
#include "base/text.h"
#include "web/api.h"
#include "web/html_export.h"

bool api_download(struct workspace *workspace, const parameter_vec *parameters, buffer *out,
                  const char **extension, struct error *error)
{
    static const struct route route = { .name = "download", .parameters = " format " };
    const char *name = parameter_text(parameters, "format");
    const struct export_format *format =
        text_equal(name, html_format.name) ? &html_format : export_format_named(name);
    if (!api_check_parameters(&route, parameters, error))
        return false;
    if (!format)
        return error_set(error, "format must be one that 'auger export' writes, not '%s'", name);
    *extension = format->extensions[0];
    // This keeps the comparison, and the limits on which source files may be read.
    if (format == &html_format)
        return html_export_workspace(workspace, parameters, out, error);
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    return query_from_parameters(parameters, &query, error) &&
           export_write(format, workspace->profile, &query, NULL, out, error);
}
