// Stands in for the kernel's reports under an engine that does not see every process. It polls each
// process's CPU clock, and so notices its end, books the time that no sample covers, and names the
// programs that run without the agent.
#pragma once

#include "record/feature.h"

// `pid` is about to run `program`. Time is booked through `cpu`, the CPU feature.
struct feature *process_clocks_create(struct tracker *tracker, struct feature *cpu, uint32_t pid,
                                      const char *program);
