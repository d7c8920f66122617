// Members of a JSON object, with a harmless value for one that is absent or of another type.
#pragma once

#include "base/memory.h"

#include <jansson.h>

static inline const char *json_text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

// False unless the value is a whole number below `limit`.
static inline bool json_index(const json_t *value, uint64_t limit, uint64_t *index)
{
    double number = json_number_value(value);
    *index = number >= 0 && number < (double)limit ? (uint64_t)number : 0;
    return json_is_number(value) && (double)*index == number && *index < limit;
}
