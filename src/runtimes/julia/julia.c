// Julia's `struct runtime`: which code is its runtime, and what that is doing. Beside it, names.c
// cleans names, installation.c finds source text, live.c follows a running process, collector.c
// serves --heap, and workers.c knows Distributed.
#include "base/text.h"
#include "runtimes/julia/advice.h"
#include "runtimes/julia/details.h"
#include "runtimes/julia/foreign.h"
#include "runtimes/julia/installation.h"
#include "runtimes/julia/live.h"
#include "runtimes/julia/names.h"
#include "runtimes/julia/waits.h"
#include "runtimes/runtime.h"

#include <ctype.h>

static const char *const environment[] = { "ENABLE_GDBLISTENER=1", NULL };

static bool is_julias_llvm(const char *library)
{
    return text_starts_with(library, "libLLVM") && strstr(library, "jl");
}

static bool is_runtime_library(const char *library)
{
    static const char *const libraries[] = {
        "libjulia.*", "libjulia-debug.*", "libjulia-internal*", "libjulia-codegen*",
        "julia",      "julia-debug",      "julia.exe",          NULL
    };
    return name_matches_any(library, libraries) || is_julias_llvm(library);
}

static bool julia_refine(struct raw_function *function, struct arena *scratch)
{
    const char *library = path_basename(function->module);
    // A user's own program may be called julia too.
    if (!is_runtime_library(library) ||
        (text_equal(library, "julia") && !text_ends_with(function->module, "/bin/julia")))
        return julia_refine_compiled(function, scratch);
    function->origin = ORIGIN_RUNTIME;
    return true;
}

static struct activity runtime_activity(const char *name)
{
    static const char *const collecting[] = { "jl_gc_collect",
                                              "_jl_gc_collect",
                                              "jl_safepoint_wait_gc",
                                              "jl_safepoint_start_gc",
                                              "jl_gc_mark_threadfun",
                                              "jl_gc_sweep_threadfun",
                                              "jl_parallel_gc_threadfun",
                                              "jl_concurrent_gc_threadfun",
                                              "gc_mark_loop*",
                                              "gc_sweep*",
                                              NULL };
    static const char *const finalizing[] = { "run_finalizers", "jl_gc_run_finalizers_in_list",
                                              NULL };
    static const char *const compiling[] = { "jl_type_infer",
                                             "jl_compile_method_internal",
                                             "jl_compile_codeinst*",
                                             "jl_generate_fptr*",
                                             "jl_compile_hint",
                                             "jl_compile_method_instance",
                                             "jl_create_native*",
                                             "jl_dump_native*",
                                             NULL };
    static const char *const parsing[] = { "jl_parse", "jl_parse_all", NULL };
    static const char *const looking_up[] = {
        "jl_lookup_generic*",     "jl_mt_assoc_by_type",          "jl_gf_invoke_lookup*",
        "jl_typemap_assoc_exact", "jl_typemap_entry_assoc_exact", "jl_typemap_level_assoc_exact",
        "lookup_leafcache",       "jl_lookup_arg_tuple_type",     NULL
    };
    static const char *const calling[] = { "jl_apply_generic", "jl_invoke", "_jl_invoke",
                                           "jl_gf_invoke*", NULL };
    name += text_starts_with(name, "ijl_"); // the spelling of exported functions
    if (name_matches_any(name, collecting))
        return (struct activity){ CATEGORY_GC, REACH_NATIVE, true };
    if (name_matches_any(name, finalizing))
        return (struct activity){ CATEGORY_RUNTIME, REACH_NATIVE, false };
    if (name_matches_any(name, compiling))
        return (struct activity){ CATEGORY_COMPILE, REACH_ALL, true };
    if (name_matches_any(name, parsing))
        return (struct activity){ CATEGORY_RUNTIME, REACH_ALL, false };
    if (text_equal(name, "jl_task_get_next"))
        return (struct activity){ CATEGORY_SPIN, REACH_ALL, false };
    if (name_matches_any(name, looking_up))
        return (struct activity){ CATEGORY_DISPATCH, REACH_NATIVE, false };
    if (name_matches_any(name, calling))
        return (struct activity){ CATEGORY_DISPATCH, REACH_SELF, false };
    return (struct activity){ 0 };
}

static struct activity julia_activity(const struct frame_identity *frame)
{
    // These need no caller to tell what they are, so they also hold in a truncated stack.
    static const char *const inference[] = { "typeinf*", "_typeinf", "abstract_call*", NULL };
    bool is_compiler =
        frame->origin == ORIGIN_MANAGED
            ? name_matches_any(frame->name, inference) && strstr(frame->file, "ompiler/")
            : is_julias_llvm(frame->module) && text_ends_with(frame->name, "::run");
    if (is_compiler)
        return (struct activity){ CATEGORY_COMPILE, REACH_ALL, true };
    if (julia_spins_for_lock(frame))
        return (struct activity){ .category = CATEGORY_SPIN, .reach = REACH_ALL };
    if (frame->origin == ORIGIN_RUNTIME)
        return runtime_activity(frame->name);
    // It unpacks the arguments of a dynamic call.
    if (frame->origin == ORIGIN_WRAPPER && text_starts_with(frame->name, "jfptr"))
        return (struct activity){ CATEGORY_DISPATCH, REACH_SELF, false };
    return (struct activity){ 0 };
}

static const char *julia_naming_advice(const char *library)
{
    return text_starts_with(library, JULIA_RUNTIME_LIBRARY)
               ? "Start Julia with ENABLE_GDBLISTENER=1 in its environment, or under auger record."
               : NULL;
}

static const struct jit_trial trial = {
    .title = "Julia",
    .program = "julia",
    .arguments = (const char *const[]){ "--startup-file=no", "-e",
                                        "@inline probe_inlined(x) = sqrt(x + 1.0);"
                                        "@noinline probe_compiled(x) = (for _ in 1:60_000_000;"
                                        " x = probe_inlined(x); end; x);"
                                        "probe_compiled(rand()); println(VERSION)",
                                        NULL },
    .quick_arguments = "-e 1",
    .inlined_function = "probe_inlined",
    .advice = "use Julia 1.10 or later, through no wrapper that passes -g0 or drops "
              "ENABLE_GDBLISTENER",
};

#define SCHEDULER                                                      \
    "/base/(condition|lock|channels|asyncevent|stream|process)\\.jl$|" \
    "^(poptask|_?wait|try_yieldto|yield|fetch|sync_end)$"

// A generator is among them, since it may have no line.
#define CONTAINERS                                                               \
    "/base/(array|abstractarray|boot|broadcast|dict|genericmemory|iobuffer|set|" \
    "strings/(io|string|substring))\\.jl$|^generator$"

static bool julia_is_standard_file(const char *path)
{
    const char *stdlib = strstr(path, "/stdlib/v");
    // Where no installation was found, Base's files keep their relative names.
    bool is_relative = !strchr(path, '/') || text_starts_with(path, "./");
    return (is_relative && text_ends_with(path, ".jl")) || strstr(path, "/share/julia/") ||
           (stdlib && strspn(stdlib + strlen("/stdlib/v"), "0123456789"));
}

// A depot keeps a released package in packages/NAME/SLUG, where the slug is five random letters or
// digits. A project of the user's may have a folder called `packages` too.
static bool is_in_installed_package(const char *path)
{
    for (const char *at = path; (at = strstr(at, "/packages/")); at++) {
        const char *slug = strchr(at + strlen("/packages/"), '/');
        size_t length = 0;
        while (slug && isalnum((unsigned char)slug[1 + length]))
            length++;
        if (length == 5 && slug[6] == '/' &&
            (strspn(slug + 1, "abcdefghijklmnopqrstuvwxyz") < 5 ||
             text_starts_with(slug + 6, "/src/") || text_starts_with(slug + 6, "/ext/")))
            return true;
    }
    return false;
}

static bool julia_is_library_file(const char *path)
{
    // Where Julia and its binary packages are built.
    static const char *const builders[] = { "/cache/build/*", "/workspace/srcdir/*",
                                            "/workspace/destdir/*", NULL };
    return julia_is_standard_file(path) || is_in_installed_package(path) ||
           name_matches_any(path, builders);
}

static unsigned traits_of(const struct frame_identity *frame)
{
    bool is_in_package = frame->origin == ORIGIN_MANAGED &&
                         (strstr(frame->file, "/stdlib/v") || is_in_installed_package(frame->file));
    bool constructs = text_ends_with(frame->file, ".jl") && isupper((unsigned char)*frame->name);
    return julia_traits(frame) | (constructs ? TRAIT_CONSTRUCTS : 0) |
           (is_in_package ? TRAIT_IN_PACKAGE : 0);
}

const struct runtime julia_runtime = {
    .environment = environment,
    .live = &julia_live,
    .jit_trial = &trial,
    .refine = julia_refine,
    .adopt = julia_adopt,
    .drop_counters = julia_drop_counters,
    .naming_advice = julia_naming_advice,
    .activity = julia_activity,
    .finer_cause = julia_finer_cause,
    .waiting = julia_waiting,
    .plumbing = { [PLUMBING_OF_WAITS] = SCHEDULER,
                  [PLUMBING_OF_PARKING] = "^poptask$",
                  [PLUMBING_OF_ALLOCATIONS] = CONTAINERS },
    .traits = traits_of,
    .pool = julia_pool,
    .advice = julia_advice,
    .library_marks = (const char *const[]){ "/lib/julia/", "/libexec/julia/", "/.julia/artifacts/",
                                            "/compiled/v1.", "/Auger/src/", NULL },
    .is_library_file = julia_is_library_file,
    .is_standard_file = julia_is_standard_file,
    .library_sources = &julia_library_sources,
};
