// Checks every invariant of the model. The tests run this on each profile that they make.
//
// The readers do not: they refuse only what would be unsafe to follow, such as an id out of range,
// since a profile with odd totals is still worth showing.
#pragma once

#include "profile/profile.h"

// Fails with the first broken invariant. It is safe on a profile whose ids are wrong.
bool profile_validate(const struct profile *profile, struct error *error);
