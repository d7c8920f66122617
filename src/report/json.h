// Text from a profile as JSON. Every JSON string that Auger writes is made here.
#pragma once

#include "base/buffer.h"

#include <jansson.h>

// A JSON string of any bytes. Malformed UTF-8 and control characters are written as \xNN.
json_t *json_text(const char *text);
// Adds the same string, in quotes. For output with many rows, where jansson's objects cost too
// much.
void json_add_text(buffer *out, const char *text);
