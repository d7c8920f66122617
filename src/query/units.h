// Amounts as people read and write them.
#pragma once

#include "base/memory.h"

struct amount_text {
    char text[48];
};

// Three digits and a fitting unit: "1.25 s", "340 ms", "12.0 MiB". Counts are written in full.
struct amount_text amount_format(int64_t value, const char *unit);

// Reads a number and an optional unit at `*text`, and steps past them. With a unit, `amount` is in
// the base unit that `family` names; without one, `family` is NULL.
bool amount_parse(const char **text, double *amount, const char **family);

// How many of its family's base unit (nanoseconds or bytes) a unit is. Sets `family` to that base
// unit's name. Returns 0 for any other unit.
double unit_scale(const char *unit, const char **family);
