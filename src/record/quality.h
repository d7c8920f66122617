// Says what is wrong with a finished recording, and what to do about it.
#pragma once

#include "profile/profile.h"

void quality_add_warnings(struct profile *profile);
