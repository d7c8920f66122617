#include "cli/page_state.h"

#include "base/text.h"
#include "cli/query_options.h"

void page_state_add(parameter_vec *state, const char *name, const char *value)
{
    static const char *const levels[] = { "functions", "filefunctions", "files", "lines",
                                          "addresses" };
    query_option_respell(&name, &value);
    struct parameter parameter = { text_equal(name, "tagroot") ? "by" : name, value ?: "1" };
    for (size_t i = 0; i < ARRAY_LEN(levels); i++)
        if (text_equal(name, levels[i]))
            parameter = (struct parameter){ "granularity", levels[i] };
    if (text_equal(name, "cum"))
        parameter = (struct parameter){ "sort", value ? "flat" : "cum" };
    if (text_equal(name, "tagleaf"))
        parameter.name = "leaf";
    if (text_equal(name, "limit"))
        parameter.name = "nodes";
    if (*parameter.value)
        vec_push(state, parameter);
}
