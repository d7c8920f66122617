// Names for processes and threads that hold from one recording to the next, as their ids do not.
#pragma once

#include "query/groups.h"

// One for each group: "julia (rank 2)", or "julia #3" for the third of that name where ranks do not
// tell it from the others. The tag filter KEY=ALIAS selects the group. The caller frees them.
string_vec grouping_aliases(const struct grouping *grouping, const struct profile *profile,
                            const char *key);

// Each group's rank, or 0, as a text of the profile. The caller frees the array.
str_id *grouping_ranks(const struct grouping *grouping, const struct profile *profile);
