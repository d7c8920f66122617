// Checks that the files of a job hold each of its ranks.
#pragma once

#include "profile/profile.h"

// Adds a warning that names the absent ranks, and one for ranks that the job never had.
void warn_of_missing_ranks(struct profile *profile);
