// The part of a recording's summary that is about tasks.
#pragma once

#include "profile/profile.h"
#include "report/terminal.h"

// Where tasks were parked, and which code kept collections waiting. Nothing where there is none.
void summary_print_tasks(const struct terminal *terminal, const struct profile *profile);
