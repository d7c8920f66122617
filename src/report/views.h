// The views of the terminal. Each computes what it shows and prints it as text, CSV or JSON.
#pragma once

#include "query/diff.h"
#include "report/listing.h"
#include "report/records.h"
#include "report/terminal.h"

struct view_request {
    const struct profile *profile;
    const struct query *query;
    enum output_format format;
    struct terminal terminal;
    // CSV has no place for a view's notes, so they go here.
    void (*note)(const char *sentence);
    bool is_difference; // a base was subtracted, so ratios between metrics mean nothing
};

bool report_top(const struct view_request *request, struct error *error);
bool report_tree(const struct view_request *request, bool inverted, uint32_t max_depth,
                 struct error *error);
bool report_peek(const struct view_request *request, const struct pattern *pattern,
                 struct error *error);
bool report_tags(const struct view_request *request, struct error *error);
bool report_listing(const struct view_request *request, struct listing_request wanted,
                    struct error *error);
bool report_ranks(const struct view_request *request, struct error *error);
bool report_memory(const struct view_request *request, struct error *error);
// Drops the rows under the query's node fraction.
void report_diff(const struct view_request *request, struct diff *diff);

// What the views share.

// Fails, saying why no function matches.
bool view_no_match(const struct selection *selection, const struct pattern *pattern,
                   struct error *error);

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
