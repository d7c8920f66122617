// The feature that lists each process in the profile, with its command and lifetime. Every
// pipeline has it.
#pragma once

#include "record/feature.h"

struct feature *process_log_create(void);
