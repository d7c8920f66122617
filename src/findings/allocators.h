// What each line's allocations cost, with the collections that they lead to.
#pragma once

#include "findings/hotspots.h"

// By place; the caller frees it. A collection runs on whichever threads are there, and stops
// innocent lines, so all collecting is shared out among the lines that allocate.
int64_t *collection_by_place(const struct inquiry *inquiry);
