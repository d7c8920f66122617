// Finds the globals and tasks that keep a running Julia's objects reachable.
#pragma once

#include "runtimes/holders.h"
#include "runtimes/julia/objects.h"

void julia_find_holders(struct holder_search *search);
