// Samples grouped by the value of a label.
#pragma once

#include "query/selection.h"

struct group {
    // The label's value; "(no KEY)" without one. Processes and threads of one name are told apart,
    // as in "julia (pid 12)". The tag filter KEY=NAME selects the group.
    const char *name;
    uint32_t label_set; // the first of its label sets
    bool labelled;
    int64_t value; // set by grouping_add_values
};

struct grouping {
    VEC(struct group) groups;
    uint32_t *group_of_set; // by label set; GROUP_NONE for a set that no sample has
    struct strtab names;
};

#define GROUP_NONE UINT32_MAX

// The groups are in natural order: by number where the values are numbers, else by name.
struct grouping grouping_create(const struct profile *profile, const char *key);
void grouping_deinit(struct grouping *grouping);
#define AUTO_GROUPING CLEANUP(grouping_deinit)

void grouping_add_values(struct grouping *grouping, const struct selection *selection);
// The indices of the groups that have a value, largest first.
u32_vec grouping_ranked(const struct grouping *grouping);

// For each group and frame with a value, sorted by group.
struct group_cost {
    int64_t flat, cum;
    uint32_t group, frame;
};

typedef VEC(struct group_cost) group_cost_vec;

// `counted`, if not NULL, says by category which samples count.
group_cost_vec grouping_costs(const struct grouping *grouping, const struct selection *selection,
                              const bool *counted);

typedef VEC(const char *) label_key_vec;

// The keys that the profile's samples have, sorted.
label_key_vec profile_label_keys(const struct profile *profile);

// Fails, naming the keys there are, when the profile has samples and none has this key.
bool profile_check_label(const struct profile *profile, const char *key, struct error *error);

struct label_total {
    const struct label *label; // one of the profile's
    int64_t value;
};

typedef VEC(struct label_total) label_total_vec;

// The value of each distinct label with that key, largest first. Unlike in a grouping, a sample
// with several values for the key counts for each.
label_total_vec label_totals(const struct selection *selection, const char *key);

// Adds a label's value as a grouping names it.
void label_describe(const struct profile *profile, const struct label *label, buffer *out);

// One value for each of selection.categories. The caller frees them.
int64_t *category_totals(const struct selection *selection);
