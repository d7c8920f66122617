// Formats that Auger knows and does not read, each with the way to convert it.
#pragma once

#include "base/memory.h"

// What a file that starts so is, and what to do; or NULL.
const char *unread_format_advice(struct bytes start);
