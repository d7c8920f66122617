// Turns the command line's filters into the web page's state.
#pragma once

#include "web/request.h"

// Adds a filter under the name that the page's own control uses. `value` is NULL for a switch.
// The texts must outlive the state.
void page_state_add(parameter_vec *state, const char *name, const char *value);
