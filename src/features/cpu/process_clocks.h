// The recorder's half of the timer engine. It does what perf's records would: it notices the end
// of each process, accounts for CPU time that no sample covers, and names the programs that run
// without the agent.
#pragma once

#include "record/feature.h"

// `pid` is about to run `program`. Time is booked through `cpu`, the CPU feature.
struct feature *timer_feature_create(struct tracker *tracker, struct feature *cpu,
                                     int64_t period_ns, uint32_t pid, const char *program);
