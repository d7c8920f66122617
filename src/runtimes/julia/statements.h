// Gives a frame to the top-level statement that Julia is lowering, compiling or interpreting, so
// that its cost shows at the script's line and not under `eval`.
#pragma once

#include "record/feature.h"

struct feature *julia_statements_create(void);
