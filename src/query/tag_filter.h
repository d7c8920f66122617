// A condition on a sample's labels: `KEY=A,B` (either) or `A,B` (both, on any keys). A value is a
// regular expression, a number, or a range `N:M`, `N:` or `:M` with optional units.
#pragma once

#include "profile/profile.h"

struct tag_filter;
typedef VEC(struct tag_filter *) tag_filter_vec;

struct tag_filter *tag_filter_create(const char *source);
void tag_filter_destroy(struct tag_filter *filter);
const char *tag_filter_source(const struct tag_filter *filter);

// Sets `matches[label_set]` for every label set. A value that is not a plain word, but is the
// very name of one of the key's groups, stands for that group alone.
bool tag_filter_apply(const struct tag_filter *filter, const struct profile *profile, bool *matches,
                      struct error *error);
