// Text from a profile as JSON. Every JSON string that Auger writes is made here.
#pragma once

#include "base/buffer.h"

#include <jansson.h>

// A JSON string of any bytes. Malformed UTF-8 and control characters are written as \xNN.
json_t *json_text(const char *text);
// Adds the value without spaces, and frees it. It suits output that is too large to build whole.
void json_add_compact(buffer *out, json_t *value);
