// Says what is wrong with a recording, and what to do about it. Each call revises or withdraws what
// an earlier one found, so it may be repeated as the profile grows.
#pragma once

#include "profile/profile.h"

// Lost records and truncated stacks. It reads only the tallies.
void quality_review_losses(struct profile *profile);
// Code without names. It may read the whole profile.
void quality_review_names(struct profile *profile);
// Whether the tallies alone show that it is worth a warning.
bool quality_lacks_names(const struct profile *profile);
// The two reviews, and what can be said only of a finished recording.
void quality_add_warnings(struct profile *profile);
