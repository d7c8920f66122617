// The samples in depth-first order of their stacks, so that neighbours share the most callers.
#pragma once

#include "profile/profile.h"

// The profile's own `sample_order` if that is complete. Else a new list, which is also left in
// `*made` for the caller to free.
const uint32_t *profile_sample_order(const struct profile *profile, uint32_t **made);

// Works the order out once, and lays the stacks out in it, so that a query reads them from first
// to last. This changes the ids of stacks, and releases the indices.
// A reader that has left both in order has a complete `sample_order`, and then it does no more.
void profile_prepare_for_queries(struct profile *profile);
