// Says what is wrong with a finished recording, and what to do about it.
#pragma once

#include "profile/profile.h"

void quality_add_warnings(struct profile *profile);
// For a profile that has gained names since its warnings were added.
void quality_review_names(struct profile *profile);
