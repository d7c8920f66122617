// The profiles being shown, and a cache of the last few filtered views of them, which the next
// request is likely to need again. It owns the views and borrows the profiles. Only the thread that
// answers requests uses it.
#pragma once

#include "query/diff.h"
#include "query/events.h"
#include "query/rows.h"
#include "symbols/source/sources.h"
#include "web/frame_keys.h"
#include "web/request.h"

// One set of filters, applied.
struct web_view {
    char *filters; // tells views apart
    struct query query;
    struct selection *selection; // in a comparison, of both sides
    struct diff *diff;           // or NULL
    struct sampling sampling[2]; // of a comparison's sides
    struct frame_key *frame_keys;
    row_vec rows;           // see view_rows
    ratio_vec ratios[2];    // see view_ratios
    struct tree outline[2]; // of the call tree and the inverted one, once computed
    // For the source of each side, and for its allocated types, once computed. See listing_select.
    struct selection *listed[2], *listed_heap;
};

struct workspace {
    const struct profile *profile;
    const struct profile *base;     // to compare with, or NULL
    const struct profile *previous; // the recording that `profile` replaced, or NULL
    const char *title;              // for a profile that does not name its command
    struct source_options source_options;
    bool is_for_export; // so it is asked few filters

    const struct profile *sources_of[2];
    struct source_finder *sources[2]; // by side
    struct web_view *views[3];        // the most recently used first
};

// Drops all that was computed. Call it before a profile goes away.
void workspace_clear(struct workspace *workspace);

// Whether a parameter of this name filters every view.
bool is_filter_name(const char *name);
bool query_from_parameters(const parameter_vec *parameters, struct query *query,
                           struct error *error);

// What the parameters compare the profile with, or NULL.
const struct profile *workspace_base(const struct workspace *workspace,
                                     const parameter_vec *parameters);
// Valid until the next call for that side.
struct source_finder *workspace_sources(struct workspace *workspace, enum diff_side side,
                                        const struct profile *profile);

// The view for the filters among the parameters, valid until the next call.
struct web_view *workspace_view(struct workspace *workspace, const parameter_vec *parameters,
                                struct error *error);

// The selection of the profile itself, which in a comparison is the new one.
static inline const struct selection *view_own_selection(const struct web_view *view)
{
    return view->diff ? view->diff->sides[DIFF_NEW] : view->selection;
}

// Every frame's values, by flat.
const row_vec *view_rows(struct web_view *view);

// By frame, of flat or cum. A comparison has none.
const ratio_vec *view_ratios(struct web_view *view, bool cumulative);

static inline struct key_text view_frame_key(const struct web_view *view, uint32_t frame)
{
    return frame_key_text(view->frame_keys[frame]);
}

// The frame with that key or the nearest one, or 0.
uint32_t view_find_frame(struct web_view *view, const char *key);

// A side's selection, and a value of it on the view's scale. A plain view has only the new side.
static inline const struct selection *view_side(const struct web_view *view, enum diff_side side)
{
    return view->diff ? view->diff->sides[side] : view->selection;
}

static inline int64_t view_scaled(const struct web_view *view, enum diff_side side, int64_t value)
{
    return view->diff ? diff_scaled(view->diff, side, value) : value;
}

// The view's frame for one of a side's.
static inline uint32_t view_shared_frame(const struct web_view *view, enum diff_side side,
                                         uint32_t frame)
{
    return view->diff ? view->diff->runs.items[side].frame_ids[frame] : frame;
}

// Whether sampling alone could give that change in a call, a node or a line of a comparison. Of
// heap samples that is known only for whole rows.
bool view_is_noise(const struct web_view *view, int64_t old, int64_t new);

struct search {
    bool *matches; // by frame; the caller frees it
    bool is_regex;
    char *text; // without the spaces around it; the caller frees it
};

// Seeks the text itself, and takes it for a regular expression only if no frame has it.
struct search view_search(const struct web_view *view, const char *text);
void search_deinit(struct search *search);
#define AUTO_SEARCH CLEANUP(search_deinit)
