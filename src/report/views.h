// The views of the terminal. Each computes what it shows and prints it as text, CSV or JSON.
#pragma once

#include "report/records.h"
#include "report/terminal.h"

struct view_request {
    const struct profile *profile;
    const struct query *query;
    enum output_format format;
    struct terminal terminal;
    // CSV has no place for a view's notes, so they go here.
    void (*note)(const char *sentence);
};

bool report_top(const struct view_request *request, struct error *error);

// What the views share.

// The query's limit; without one, `usual` for text and everything for other formats.
size_t view_limit(const struct view_request *request, size_t usual);
struct records view_begin_records(const struct view_request *request,
                                  const struct selection *selection, const char *columns);
// The same with more members in the JSON object. Takes over `more`.
struct records view_begin_records_with(const struct view_request *request,
                                       const struct selection *selection, const char *columns,
                                       json_t *more);
// Says how many rows were left out, if any.
void view_print_remainder(const struct view_request *request, size_t shown, size_t count,
                          const char *noun);
