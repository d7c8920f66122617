// Fills a selection's table of frames, merging those that its granularity does not tell apart.
#pragma once

#include "query/selection.h"

struct frame_table {
    struct selection *selection;
    VEC(struct frame_key) keys; // by frame
    struct id_table index;
    uint32_t *frame_of_function; // when lines do not matter
    bool recorded; // by Auger, whose files can be trusted and whose addresses are link-time ones
    bool signatures;
    const char **bare_names; // by function, as in struct frame
};

void frame_table_init(struct frame_table *table, struct selection *selection, bool signatures);
void frame_table_deinit(struct frame_table *table);

// The string that a function's rows are named by.
str_id frame_table_name(const struct frame_table *table, const struct function *function);

// `line` is one of the location's, or NULL when it has none.
uint32_t frame_for_line(struct frame_table *table, uint32_t location, const struct line *line);
// A frame that is not in the profile: a label's value or, with no key, one such as `[native]`.
uint32_t frame_for_text(struct frame_table *table, const char *name, const char *label_key);
