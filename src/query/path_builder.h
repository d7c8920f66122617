// What the parts of paths.h share.
//
// paths.c sets a builder up from the query, path_walk.c walks stacks with it, and path_stretches.c
// divides the entries among builders and joins what they made.
#pragma once

#include "query/groups.h"
#include "query/name_filter.h"

// Where a walk down a stack has got to: its innermost draft, and its walk flags.
struct position {
    uint32_t draft, flags;
    uint32_t spawner; // the last draft that belongs to a spawner, which folding leaves alone
};

// A frame of the stack being walked. It becomes a node only once a sample that passes needs it.
struct draft {
    uint32_t parent; // a draft
    uint32_t frame : 31, inlined : 1;
    uint32_t node; // or 0
};

// The state after one location of the stack being walked.
struct level {
    uint32_t stack, draft_count;
    struct position at;
};

// The values of one label, as frames.
struct label_frames {
    struct grouping grouping;
    struct location_plan *plans; // by group
};

typedef VEC(struct label_frames) label_frames_vec;

struct builder {
    struct selection *selection;
    struct name_filter *filter;
    enum native_mode native;
    uint32_t native_frame;
    struct location_plan not_mine;
    uint32_t required; // flags that a sample must have
    bool drops_empty, has_folded;
    VEC(struct level) levels; // outermost first
    VEC(struct draft) drafts; // draft 0 is the root
    u32_vec ahead;            // stacks to enter or drafts to place, innermost first
    uint32_t group_draft;     // the innermost frame of --by, which --show-from leaves; or 0
    uint32_t last_node;       // it and its ancestors are open: they have no `end` yet
    // The nodes so far. They lie in a slice of the selection's table until they outgrow it.
    VEC(struct path_node) nodes;
    bool owns_nodes;
    // Without a tree, these are counted for each frame.
    struct row *totals;
    struct causes *causes;
    uint32_t *last_counted; // the last sample plus one
    label_frames_vec roots, leaves;
};

// Begins again at the root, under the frames of that set's root labels.
void builder_start_walk(struct builder *builder, uint32_t label_set);
// Replaces each entry's stack by its node. A rejected entry gets the value 0.
void builder_place_entries(struct builder *builder, struct entry *entries, size_t count);
// Gives an `end` to each node that has none yet.
void builder_close_nodes(struct builder *builder);
// From now on it counts for each frame, and builds no tree.
void builder_start_counting(struct builder *builder);
// Frees all but the results.
void builder_end_walk(struct builder *builder);

// Places all of the selection's entries, and leaves the nodes in the selection.
void builder_walk_all(struct builder *builder);
