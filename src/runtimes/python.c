// CPython 3.12 and later. With -X perf it calls each function through a trampoline of its own,
// which it announces as "py::Class.method:/app/main.py".
#include "base/text.h"
#include "runtimes/runtime.h"

#define MARK "py::"

static bool python_refine(struct raw_function *function, struct arena *scratch)
{
    if (!text_equal(function->module, "[jit]") || !text_starts_with(function->name, MARK))
        return false;
    const char *name = function->name + strlen(MARK), *colon = strchrnul(name, ':');
    function->name = arena_text(scratch, name, (size_t)(colon - name));
    function->file = *colon ? colon + 1 : "";
    function->origin = ORIGIN_MANAGED;
    return true;
}

const struct runtime python_runtime = { .refine = python_refine };
