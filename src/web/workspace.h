// The profiles being shown, and a cache of the last few filtered views of them, which the next
// request is likely to need again. It owns the views and borrows the profiles. Only the thread that
// answers requests uses it.
#pragma once

#include "query/diff.h"
#include "query/rows.h"
#include "symbols/source/sources.h"
#include "web/request.h"

// One set of filters, applied.
struct web_view {
    char *filters; // tells views apart
    struct query query;
    struct selection *selection; // in a comparison, of both sides
    struct diff *diff;           // or NULL
    uint64_t *frame_keys;        // hashes that stay the same from one recording to the next
    row_vec rows;                // see view_rows
    struct tree outline[2];      // of the call tree and the inverted one, once computed
};

struct workspace {
    const struct profile *profile;
    const struct profile *base; // to compare with, or NULL
    const char *title;          // for a profile that does not name its command
    struct source_options source_options;
    // For a page with no server: filters that take the place of a request's.
    const struct query *fixed_query;

    struct source_finder *sources;
    struct web_view *views[3]; // the most recently used first
};

// Drops all that was computed. Call it before a profile goes away.
void workspace_clear(struct workspace *workspace);

// Whether a parameter of this name filters every view.
bool is_filter_name(const char *name);
bool query_from_parameters(const parameter_vec *parameters, struct query *query,
                           struct error *error);

// The view for the filters among the parameters, valid until the next call.
struct web_view *workspace_view(struct workspace *workspace, const parameter_vec *parameters,
                                struct error *error);

static inline const struct query *view_query(const struct workspace *workspace,
                                             const struct web_view *view)
{
    return workspace->fixed_query ? workspace->fixed_query : &view->query;
}

// The selection of the profile itself, which in a comparison is the new one.
static inline const struct selection *view_own_selection(const struct web_view *view)
{
    return view->diff ? view->diff->sides[DIFF_NEW] : view->selection;
}

// Every frame's values, by flat.
const row_vec *view_rows(struct web_view *view);

struct key_text {
    char text[32];
};

struct key_text view_frame_key(const struct web_view *view, uint32_t frame);
// The frame with that key, or 0.
uint32_t view_find_frame(const struct web_view *view, const char *key);

// For each frame, whether its name or its file's name holds `search`, as text or as a regular
// expression, in any case. The caller frees the result. NULL on failure.
bool *view_search(const struct web_view *view, const char *search, struct error *error);
