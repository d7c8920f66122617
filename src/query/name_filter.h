// Applies the filters on names (--focus, --ignore, --hide, --show, --show-from, --mine,
// drop_frames) to each location once. Walking a stack then costs a table lookup for each frame, and
// no regular expression. It borrows the profile, the query and the frame table.
#pragma once

#include "query/frames.h"

// The low bits are one for each focus pattern.
enum name_filter_flag {
    FILTER_IGNORED = 1 << QUERY_MAX_FOCUS,
    FILTER_SHOW_FROM = FILTER_IGNORED << 1,
    FILTER_DROPS_CALLEES = FILTER_IGNORED << 2,
    FILTER_DROPS_ITSELF = FILTER_IGNORED << 3,
    FILTER_HIDDEN = FILTER_IGNORED << 4,
    FILTER_SHOWN = FILTER_IGNORED << 5,
    FILTER_KNOWN = FILTER_IGNORED << 6,
    FILTER_SPAWN = FILTER_IGNORED << 7, // it is FRAME_SPAWNED
    FILTER_MINE = FILTER_IGNORED << 8,  // under --mine: one of its frames is the user's
};

// A frame that remains of a location. A hidden one is frame 0, as folding still needs its origin.
struct step {
    uint32_t frame, origin;
};

// What the filters leave of one location, which has several frames if calls were inlined in it.
struct location_plan {
    uint32_t first_step, step_count; // outermost first
    uint32_t flags;
    uint32_t only_frame; // the frame of its only step, as a short cut; else 0
};

struct name_filter {
    struct location_plan *plans; // by location
    VEC(struct step) steps;
    struct u64_map matched; // the patterns that some name matched
    struct mine mine;       // under --mine

    const struct profile *profile;
    const struct query *query;
    struct frame_table *frames;
    uint16_t *flags_of_string;
    uint16_t *flags_of_bare_name; // by function
    uint8_t *drop_of_string;
    const struct pattern *drop, *keep;
    struct pattern *profile_drop, *profile_keep;
};

// Call name_filter_deinit even after a failure.
bool name_filter_init(struct name_filter *filter, struct frame_table *frames,
                      const struct query *query, struct error *error);
void name_filter_deinit(struct name_filter *filter);

// The plan of a frame made from a label. As in pprof, filters see the key as its file. With no key,
// it is one such as FRAME_NOT_MINE. One that is always shown stays under --show.
struct location_plan name_filter_label_plan(struct name_filter *filter, const char *key,
                                            const char *value, bool is_always_shown);
bool name_filter_has_matched(const struct name_filter *filter, const struct pattern *pattern);
