// Functions' source lines and instructions, each with its cost: the data of `list` and `disasm`.
#pragma once

#include "loops/loops.h"
#include "query/events.h"

struct source_finder;

struct listed_line {
    int64_t flat, cum;
    uint32_t number;
    uint32_t key;         // in the listing's `line_ratios`
    const char *text;     // NULL when the source was not found
    struct causes causes; // of cum, if the selection has any
};

struct listed_instruction {
    int64_t flat, cum;
    uint64_t address;
    const char *text; // with its branch target named
    const char *file; // of the innermost inlined call, or ""
    uint32_t line;
    const char *source; // that line's text, or NULL
    uint32_t own_line;  // the line of the listed function that it belongs to, or 0
    const char *body;   // where a stretch of code begins, the function compiled there; else NULL
};

struct listed_loop {
    struct hot_loop loop;
    uint32_t first_line, last_line; // the sampled ones of the function, or 0
};

struct listed_function {
    struct frame frame;
    int64_t flat, cum;
    struct causes causes;          // of cum, if the selection has any
    VEC(struct listed_line) lines; // ascending; long stretches without cost are left out
    VEC(struct listed_instruction) instructions; // a function may have several compiled bodies
    VEC(struct listed_loop) loops;               // its own and inlined ones, largest first
    const char *no_source, *no_code;             // why it is missing, or some of it; else NULL
    const char *doubt;                           // why its source may be the wrong one, or NULL
};

struct listing_request {
    // Either the functions whose name matches, or the one of a frame from the same profile.
    const struct pattern *pattern;
    const struct frame *frame;
    bool whole_file; // all functions in the file of `frame`, as one
    bool with_instructions, with_loops, with_ratios;
    size_t limit; // of functions; 0 for all
    struct source_finder *sources;
    struct selection *selection;      // from listing_select, to borrow for many listings; or NULL
    const char *binary, *symbol_path; // as for loading, or NULL
};

struct listing {
    struct selection *selection;            // has the metric, the total and the notes
    VEC(struct listed_function) functions;  // by cum
    size_t matched;                         // functions, before the limit
    uint32_t *function_of_frame;            // 1 + an index in `functions`, or 0
    ratio_vec function_ratios, line_ratios; // of cum; the first by `function_of_frame`
    struct arena arena;
    bool owns_selection;
};

// The query's samples with their exact frames, which is most of the work of a listing.
struct selection *listing_select(const struct profile *profile, const struct query *query,
                                 struct error *error);
struct listing *listing_create(const struct profile *profile, const struct query *query,
                               const struct listing_request *request, struct error *error);
void listing_destroy(struct listing *listing);
void listing_destroy_pointee(struct listing **listing);
#define AUTO_LISTING CLEANUP(listing_destroy_pointee)
