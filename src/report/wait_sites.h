// Time by the user's line at which it was spent, and by the kind of wait.
#pragma once

#include "profile/profile.h"
#include "runtimes/runtimes.h"

struct wait_site {
    int64_t ns;
    struct wait_place place;
    const char *category, *detail;
};

typedef VEC(struct wait_site) wait_site_vec;

// Takes the samples whose category is `wanted`; without that, it takes all and tells no categories
// apart. Gives the sites largest first, and returns their sum.
int64_t wait_sites_find(const struct profile *profile, const int64_t *ns_of_sample,
                        bool (*wanted)(const char *category), wait_site_vec *sites);
