// Reads pprof's protobuf, with Auger's extension fields when the file has a format version.
#pragma once

#include "profile/profile.h"

// Whether the unpacked data starts like a profile message.
bool pprof_detect(struct bytes data);
// Fills an empty profile from unpacked data.
bool pprof_read(struct bytes data, struct profile *profile, struct error *error);
