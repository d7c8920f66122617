#include "runtimes/julia/foreign.h"

#include "base/text.h"
#include "runtimes/julia/names.h"
#include "runtimes/runtime.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

// Code with no debug information has its binary for a file.
static bool is_binary(const char *file)
{
    const char *name = path_basename(file);
    return text_ends_with(name, ".so") || strstr(name, ".so.") || text_ends_with(name, ".dylib") ||
           text_ends_with(name, ".dll") || text_ends_with(file, "/bin/julia");
}

// The runtime is built in a folder such as julia-1.10.4 or julia-release-1-dot-10.
static bool is_runtime_source(const char *file)
{
    for (const char *at = file; (at = strstr(at, "/julia-")); at++) {
        const char *version = at + strlen("/julia-"), *inside = strchr(version, '/');
        if (inside && (name_matches_any(version, NAMES("master*", "release*", "1.*"))) &&
            name_matches_any(inside, NAMES("/src/*", "/cli/*")))
            return true;
    }
    return text_starts_with(file, "@juliasrc/");
}

static bool is_julia_code(const struct raw_function *function)
{
    // A generator has no file, and nor has code that was typed or evaluated.
    bool has_no_file = name_matches_any(path_basename(function->file),
                                        NAMES("none", "nothing", "string", "REPL[*", "In[*")) ||
                       !*function->file;
    bool has_arguments = function->signature && text_ends_with(function->signature, ")");
    return text_ends_with(function->file, ".jl") || strstr(function->file, ".jl#") ||
           strstr(function->file, ".ipynb") || text_equal(function->name, JULIA_TOP_LEVEL) ||
           (has_no_file && (has_arguments || function->name[0] == '#' ||
                            (*function->file && !text_equal(function->file, "nothing"))));
}

bool julia_adopt(struct raw_function *function, struct arena *scratch)
{
    struct raw_function compiled = *function;
    compiled.module = is_binary(function->file) ? function->file : "[jit]";
    compiled.file = "";
    bool is_glue =
        name_matches_any(function->symbol, NAMES("jfptr*", "jlplt_*", "jlcapi_*", "tojlinvoke*"));
    if ((is_glue || is_binary(function->file)) && julia_runtime.refine(&compiled, scratch)) {
        function->name = compiled.name;
        function->origin = compiled.origin;
    } else if (is_julia_code(function)) {
        function->origin = ORIGIN_MANAGED;
        // Only a function that was not inlined has its arguments, and a true first line.
        if (!function->signature)
            function->start_line = 0;
    } else if (is_runtime_source(function->file) ||
               name_matches_any(function->name, NAMES("jl_*", "ijl_*", "_jl_*"))) {
        function->origin = ORIGIN_RUNTIME;
    }
    return function->origin != ORIGIN_NATIVE;
}
