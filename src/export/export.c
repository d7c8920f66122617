#include "export/export.h"

#include "base/text.h"
#include "formats/pprof_write.h"

static bool write_pprof(const struct profile *profile, const struct query *query, buffer *out,
                        struct error *error)
{
    AUTO_PROFILE struct profile *filtered = query_filtered_profile(profile, query, error);
    if (filtered)
        pprof_write(filtered, out);
    return filtered;
}

const struct export_format export_formats[] = {
    { "pprof",
      { ".pb.gz", ".pprof" },
      .write_profile = write_pprof,
      .alias = "proto",
      .is_binary = true },
    { "folded",
      { ".folded", ".collapsed" },
      .write_selection = export_folded,
      .alias = "collapsed" },
    { "speedscope", { ".json" }, .write_selection = export_speedscope, .draws_widths = true },
    { "callgrind", { ".callgrind" }, .write_selection = export_callgrind, .has_lines = true },
    { "dot", { ".dot", ".gv" }, .write_selection = export_dot },
    { "svg", { ".svg" }, .write_selection = export_flame_svg, .draws_widths = true },
    { 0 },
};

const struct export_format *export_format_named(const char *name)
{
    for (const struct export_format *format = export_formats; format->name; format++)
        if (text_equal(format->name, name) || (format->alias && text_equal(format->alias, name)))
            return format;
    return NULL;
}

const struct export_format *export_format_of_path(const char *path)
{
    for (const struct export_format *format = export_formats; format->name; format++)
        for (size_t i = 0; i < ARRAY_LEN(format->extensions); i++)
            if (format->extensions[i] && text_ends_with(path, format->extensions[i]))
                return format;
    return NULL;
}

static bool has_negative_values(const struct selection *selection)
{
    vec_for_each (entry, &selection->entries)
        if (entry->value < 0)
            return true;
    return false;
}

bool export_write(const struct export_format *format, const struct profile *profile,
                  const struct query *query, void (*note)(const char *sentence), buffer *out,
                  struct error *error)
{
    struct query adjusted = *query;
    if (format->has_lines && query->granularity <= GRANULARITY_FILE_FUNCTIONS)
        adjusted.granularity = GRANULARITY_LINES;
    AUTO_SELECTION struct selection *selection = selection_create(profile, &adjusted, error);
    if (!selection)
        return false;
    for (size_t i = 0; note && i < selection->notes.len; i++)
        note(selection->notes.items[i]);
    if (format->draws_widths && has_negative_values(selection))
        return error_set(
            error, "%s cannot show the negative values of this profile; use dot, folded or pprof",
            format->name);
    if (format->write_profile)
        return format->write_profile(profile, query, out, error);
    format->write_selection(selection, &adjusted, out);
    return true;
}
