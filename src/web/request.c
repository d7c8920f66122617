#include "web/request.h"

#include "base/text.h"

#include <inttypes.h>

const char *parameter_text(const parameter_vec *parameters, const char *name)
{
    const char *value = "";
    vec_for_each (parameter, parameters)
        if (text_equal(parameter->name, name))
            value = parameter->value;
    return value;
}

bool parameter_is_on(const parameter_vec *parameters, const char *name)
{
    const char *value = parameter_text(parameters, name);
    return *value && !text_equal(value, "0") && !text_equal(value, "false");
}

bool parameter_has_value(const parameter_vec *parameters, const char *name, const char *value)
{
    vec_for_each (parameter, parameters)
        if (text_equal(parameter->name, name) && text_equal(parameter->value, value))
            return true;
    return false;
}

bool parameter_integer(const parameter_vec *parameters, const char *name, int64_t least,
                       int64_t most, int64_t *value, struct error *error)
{
    const char *text = parameter_text(parameters, name);
    if (!*text || (text_parse_i64(text, value) && *value >= least && *value <= most))
        return true;
    return error_set(error, "%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                     name, least, most, text);
}
