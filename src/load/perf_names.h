// Names the code of a perf.data that is in no binary, from the same lists as perf does: the running
// kernel's symbols, and each JIT's /tmp/perf-PID.map.
#pragma once

#include "profile/profile.h"

void name_perf_code(struct profile *profile);
