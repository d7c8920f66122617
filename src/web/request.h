// The parameters of a request to the API: the names and values of its query string.
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct parameter {
    const char *name, *value; // borrowed
};

typedef VEC(struct parameter) parameter_vec;

// The last value of that name, or "".
const char *parameter_text(const parameter_vec *parameters, const char *name);
// Whether it is there, and not "0" or "false".
bool parameter_is_on(const parameter_vec *parameters, const char *name);
bool parameter_has_value(const parameter_vec *parameters, const char *name, const char *value);
// Leaves `*value` alone when the parameter is absent.
bool parameter_integer(const parameter_vec *parameters, const char *name, int64_t least,
                       int64_t most, int64_t *value, struct error *error);
