#include "runtimes/julia/details.h"

#include "base/text.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

// The first that matches holds. Of nested frames, the innermost does.
static const struct {
    const char *const *names;
    struct finer_cause cause;
} runtime_functions[] = {
    { NAMES("jl_type_infer"), { .detail = DETAIL_INFERENCE, .within = CATEGORY_COMPILE } },
    { NAMES("llvm::orc::*", "JuliaOJIT::addModule", "JuliaOJIT::addObjectFile", "jl_dump_native*",
            "add_output*"),
      { .detail = DETAIL_LLVM, .within = CATEGORY_COMPILE } },
    { NAMES("jl_emit_*", "jl_generate_fptr*", "jl_compile_codeinst*", "_jl_compile_codeinst",
            "jl_compile_workqueue", "jl_create_native*", "jl_add_codeinst_to_jit"),
      { .detail = DETAIL_CODEGEN, .within = CATEGORY_COMPILE } },
    { NAMES("jl_compile_*"), { .detail = DETAIL_OTHER, .within = CATEGORY_COMPILE } },
    { NAMES("jl_gc_alloc*", "jl_gc_pool_alloc*", "jl_gc_small_alloc*", "jl_gc_big_alloc*",
            "jl_gc_managed_*", "jl_gc_counted_*", "jl_alloc_*", "jl_new_array", "_new_array*",
            "_new_genericmemory*", "jl_box_*", "jl_new_bits", "jl_new_struct*"),
      { .detail = DETAIL_ALLOC, .within = CATEGORY_RUNTIME } },
    { NAMES("jl_parse", "jl_parse_all"), { .detail = DETAIL_PARSE, .within = CATEGORY_RUNTIME } },
    { NAMES("jl_expand*", "jl_lower*", "jl_fl_lower"),
      { .detail = DETAIL_LOWERING, .within = CATEGORY_RUNTIME } },
    { NAMES("jl_restore_package_image_from_file", "jl_restore_incremental",
            "jl_write_compiler_output"),
      { .detail = DETAIL_LOAD } },
};

static struct finer_cause cause_in_runtime(const char *name)
{
    name += text_starts_with(name, "ijl_"); // the spelling of exported functions
    if (text_ends_with(name, "::run"))
        return (struct finer_cause){ .detail = DETAIL_LLVM, .within = CATEGORY_COMPILE };
    for (size_t i = 0; i < ARRAY_LEN(runtime_functions); i++)
        if (name_matches_any(name, runtime_functions[i].names))
            return runtime_functions[i].cause;
    return (struct finer_cause){ 0 };
}

static struct finer_cause cause_in_julia(const struct frame_identity *frame)
{
    const char *file = path_basename(frame->file);
    if (strstr(frame->file, "ompiler/") &&
        name_matches_any(frame->name, NAMES("typeinf*", "_typeinf", "abstract_call*")))
        return (struct finer_cause){ .detail = DETAIL_INFERENCE, .within = CATEGORY_COMPILE };
    bool loads =
        text_equal(file, "precompilation.jl") ||
        (text_equal(file, "loading.jl") &&
         name_matches_any(frame->name, NAMES("require*", "_require*", "__require*", "compilecache",
                                             "include_package_for_output")));
    return (struct finer_cause){ .detail = loads && runtimes_is_standard_file(frame->file)
                                               ? DETAIL_LOAD
                                               : NULL };
}

struct finer_cause julia_finer_cause(const struct frame_identity *frame)
{
    if (frame->origin == ORIGIN_RUNTIME)
        return cause_in_runtime(frame->name);
    if (frame->origin == ORIGIN_MANAGED)
        return cause_in_julia(frame);
    // The entry that unpacks a dynamic call's arguments is named after the function.
    bool is_entry = frame->origin == ORIGIN_WRAPPER && text_starts_with(frame->name, "jfptr");
    const char *separator = is_entry ? strchr(frame->name, '_') : NULL;
    return (struct finer_cause){ .callee = separator ? separator + 1 : NULL };
}
