// The host target's `list_areas`, from /proc/PID/smaps.
#pragma once

#include "capture/target.h"

void linux_list_areas(struct target *target, uint32_t tid, memory_area_vec *areas);
// Changes the text.
void linux_parse_areas(char *smaps, memory_area_vec *areas);
