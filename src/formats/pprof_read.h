// Reads pprof's protobuf, with Auger's extension fields when the file has a format version.
#pragma once

#include "profile/profile.h"

// Whether the unpacked data starts like a profile message.
bool pprof_detect(struct bytes data);
// A weaker test, for which the first bytes are enough.
bool pprof_may_start(struct bytes start);
// Fills an empty profile from unpacked data.
bool pprof_read(struct bytes data, struct profile *profile, struct error *error);
