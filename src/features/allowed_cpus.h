// Counts the CPUs that the program's busy threads may run on, as TALLY_CPUS.
#pragma once

#include "record/feature.h"

struct feature *allowed_cpus_create(void);
