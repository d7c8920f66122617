// Writers for other tools' formats. Each adds a whole file to `out`.
#pragma once

#include "query/selection.h"

struct export_format {
    const char *name;
    const char *extensions[2];
    // One of these two.
    void (*write_selection)(const struct selection *selection, const struct query *query,
                            buffer *out);
    bool (*write_profile)(const struct profile *profile, const struct query *query, buffer *out,
                          struct error *error);
    const char *alias; // what pprof or jeprof calls it
    bool is_binary, has_lines, draws_widths;
};

// Ends with an entry that has no name.
extern const struct export_format export_formats[];

// Both are NULL when there is none.
const struct export_format *export_format_named(const char *name);
const struct export_format *export_format_of_path(const char *path);

// Applies the query and writes the result. `note`, which may be NULL, gets the selection's notes.
bool export_write(const struct export_format *format, const struct profile *profile,
                  const struct query *query, void (*note)(const char *sentence), buffer *out,
                  struct error *error);

// "root;caller;leaf VALUE" on each line.
void export_folded(const struct selection *selection, const struct query *query, buffer *out);
// A sampled profile in speedscope's JSON. The selection must have no negative values.
void export_speedscope(const struct selection *selection, const struct query *query, buffer *out);
// For KCachegrind and callgrind_annotate. Select by lines to get the cost of each.
void export_callgrind(const struct selection *selection, const struct query *query, buffer *out);
// The trimmed call graph for Graphviz. A node's name and its id in SVG are "f" and its frame's
// number.
void export_dot(const struct selection *selection, const struct query *query, buffer *out);
// A flame graph that stands alone. The selection must have no negative values.
void export_flame_svg(const struct selection *selection, const struct query *query, buffer *out);
