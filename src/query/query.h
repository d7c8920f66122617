// What the user asks of a profile: a metric, filters and a level of detail.
//
//     AUTO_QUERY struct query query = QUERY_DEFAULTS;
//     query_set(&query, "focus", "solve", &error);
//     AUTO_SELECTION struct selection *selection = selection_create(profile, &query, &error);
//
// Every view is then computed from the selection.
#pragma once

#include "base/error.h"
#include "query/mine.h"
#include "query/pattern.h"
#include "query/tag_filter.h"

enum granularity {
    GRANULARITY_FUNCTIONS,
    GRANULARITY_FILE_FUNCTIONS,
    GRANULARITY_FILES,
    GRANULARITY_LINES,
    GRANULARITY_ADDRESSES,
    GRANULARITY_EXACT, // a frame for each line of each location; not offered to users
};

enum native_mode {
    NATIVE_FOLDED, // a runtime's own frames count as the managed frame that called them
    NATIVE_ALL,
    NATIVE_NONE,
};

enum {
    QUERY_MAX_FOCUS = 8
};

struct query {
    char *metric;      // a name, its unique beginning or an index; NULL for the profile's default
    pattern_vec focus; // all must match
    pattern_vec ignore, hide, show;
    struct pattern *show_from;
    string_vec matched_texts, matched_regexes; // all must be found: see search.h
    // The query in whose frames they are sought. A view may use a copy that has other frames.
    const struct query *as_asked;
    struct pattern *drop_frames, *keep_frames; // these replace the profile's own
    tag_filter_vec tags;                       // all must match
    tag_filter_vec ignored_tags;
    tag_filter_vec tracks;               // one must match
    string_vec root_labels, leaf_labels; // keys whose values become frames, outermost first
    bool grouped;      // by --by, for which `top` gives a row to each value, and not by --tagroot
    bool keeps_leaves; // by --leaf, whose frames --show leaves, and not by --tagleaf
    bool type_frames;
    bool only_mine; // other frames count as the user's frame that called them
    struct mine_options mine;
    bool timed;
    int64_t from_ns, to_ns;
    bool relative_percentages, no_inlines, no_spawners, show_idle;
    bool signatures; // a row for each specialization of a method
    enum granularity granularity;
    enum native_mode native;

    // How much a view shows. A negative number leaves the choice to the view.
    bool sort_by_cum, asks_for_flat;
    int64_t limit; // 0 for everything
    double node_fraction, edge_fraction;
};

#define QUERY_DEFAULTS                                                            \
    {                                                                             \
        .to_ns = INT64_MAX, .limit = -1, .node_fraction = -1, .edge_fraction = -1 \
    }
#define AUTO_QUERY CLEANUP(query_deinit)
void query_deinit(struct query *query);

// Sets one option by its long name, for command lines and URLs alike.
//   Values, of which a repeated one adds to the earlier ones:
//     focus ignore hide show match-regex (REGEX); match (TEXT); tag tag-ignore track (KEY=VALUE);
//     by tagroot leaf tagleaf (LABEL,...)
//   Values: metric, show-from, drop-frames, keep-frames, time (FROM:TO in seconds, or with units),
//     granularity (functions filefunctions files lines addresses), limit, node-fraction,
//     edge-fraction
//   Switches, on for NULL, "", "1" or "true" and off for "0" or "false":
//     native no-native no-inlines no-spawners relative-percentages type-frames idle cum
//     signatures functions filefunctions files lines addresses
//   A switch, or else a list that adds to the earlier ones: mine (PATH,...)
// An empty value leaves a filter out.
bool query_set(struct query *query, const char *key, const char *value, struct error *error);
bool query_has_key(const char *key);
