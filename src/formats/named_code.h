// Locations for formats that give names in place of addresses, and notes on their metrics.
#pragma once

#include "profile/profile.h"

// The mapping of a binary that is known only by its name, or 0 for no name.
uint32_t named_mapping(struct profile *profile, str_id binary);
// The function gets its name as its linker's name too, so that loading demangles it.
uint32_t named_location(struct profile *profile, struct function function, uint32_t line,
                        str_id binary);
// Has every view of the profile's metrics, from `first` on and before `end`, show this text.
void note_metrics(struct profile *profile, size_t first, size_t end, const char *text);
