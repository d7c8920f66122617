#include "load/adopt.h"

#include "base/text.h"
#include "formats/perf_samples.h"
#include "runtimes/runtimes.h"

enum source {
    SOURCE_OTHER,
    SOURCE_PERF,
    SOURCE_PROFILE_PRINT,
    SOURCE_PPROF_JL,
    SOURCE_PPROF_JL_ALLOCS
};

static enum source source_of(const struct profile *profile)
{
    const char *format = profile_fact(profile, FACT_FORMAT);
    if (format)
        return text_equal(format, FORMAT_PROFILE_PRINT) ? SOURCE_PROFILE_PRINT
               : text_equal(format, FORMAT_PERF_DATA) || text_equal(format, FORMAT_PERF_SCRIPT)
                   ? SOURCE_PERF
                   : SOURCE_OTHER;
    // PProf.jl does not sign its files, but no other tool has its metrics.
    const char *period = profile_text(profile, profile->period_type.name);
    if (profile_find_metric(profile, "events") == 0 && text_equal(period, METRIC_CPU))
        return SOURCE_PPROF_JL;
    return profile_find_metric(profile, "allocs") == 0 && text_equal(period, "heap")
               ? SOURCE_PPROF_JL_ALLOCS
               : SOURCE_OTHER;
}

static const char *binary_of(const struct profile *profile, const struct location *location)
{
    const char *path = profile_text(profile, profile->mappings.items[location->mapping].file);
    return perf_is_map_path(path) ? "[jit]" : path;
}

// PProf.jl has a method's arguments in its name, and the bare name as the linker's.
static const char *bare_name(const struct profile *profile, const struct function *function,
                             struct arena *scratch)
{
    const char *name = profile_text(profile, function->name);
    const char *open = *name && text_ends_with(name, ")") ? strchr(name + 1, '(') : NULL;
    return open ? arena_text(scratch, name, (size_t)(open - name)) : name;
}

static void adopt_function(struct profile *profile, struct function *function, const char *binary,
                           enum source source)
{
    CLEANUP(arena_deinit) struct arena scratch = { 0 };
    const char *name = profile_text(profile, function->name);
    const char *bare = source >= SOURCE_PPROF_JL ? bare_name(profile, function, &scratch) : name;
    struct raw_function raw = { .name = bare,
                                .file = profile_text(profile, function->file),
                                .start_line = function->start_line,
                                .module = binary,
                                .publisher = "",
                                .symbol = profile_text(profile, function->system_name) };
    raw.signature = bare != name          ? name
                    : function->signature ? profile_text(profile, function->signature)
                                          : NULL;
    if (source == SOURCE_PPROF_JL_ALLOCS && text_starts_with(name, "Alloc: "))
        raw.origin = ORIGIN_SYNTHETIC;
    else
        (source == SOURCE_PERF ? runtimes_refine_function : runtimes_adopt_function)(&raw,
                                                                                     &scratch);
    if (raw.name != bare)
        function->name = profile_string(profile, raw.name);
    function->file = profile_string(profile, raw.file);
    function->start_line = raw.start_line;
    function->origin = raw.origin;
}

static bool has_origin(const struct profile *profile, enum origin origin)
{
    vec_for_each (function, &profile->functions)
        if (function->origin == origin)
            return true;
    return false;
}

static void adopt_functions(struct profile *profile, enum source source)
{
    AUTO_FREE bool *is_done = xcalloc(profile->functions.len, sizeof *is_done);
    AUTO_VEC u32_vec unnamed_jit = { 0 };
    is_done[0] = true;
    vec_for_each (location, &profile->locations) {
        for (size_t i = 0; i < location->line_count; i++) {
            uint32_t id = profile->lines.items[location->first_line + i].function;
            struct function *function = &profile->functions.items[id];
            if (is_done[id] || function->origin != ORIGIN_NATIVE)
                continue;
            is_done[id] = true;
            adopt_function(profile, function, binary_of(profile, location), source);
            if (function->origin == ORIGIN_NATIVE &&
                text_equal(binary_of(profile, location), "[jit]"))
                vec_push(&unnamed_jit, id);
        }
    }
    // Else a program's own code, if its JIT gave no names, would be folded with the runtime.
    if (has_origin(profile, ORIGIN_RUNTIME))
        vec_for_each (id, &unnamed_jit)
            profile->functions.items[*id].origin = ORIGIN_MANAGED;
}

static const struct function *innermost(const struct profile *profile, uint32_t stack)
{
    uint32_t location = profile->stacks.items[stack].location;
    bool has_lines = profile->locations.items[location].line_count;
    return &profile->functions.items[has_lines ? profile_lines(profile, location)->function : 0];
}

// As in a recording, an allocation has the category of what called the collector's allocator.
static uint32_t above_allocator(const struct profile *profile, uint32_t stack)
{
    while (stack &&
           (innermost(profile, stack)->origin == ORIGIN_SYNTHETIC ||
            strstr(profile_text(profile, innermost(profile, stack)->name), "alloc")) &&
           innermost(profile, stack)->origin != ORIGIN_MANAGED)
        stack = profile->stacks.items[stack].parent;
    return stack;
}

static bool is_in_kernel(const struct profile *profile, uint32_t stack)
{
    return profile->locations.items[profile->stacks.items[stack].location].address >> 63;
}

static uint32_t with_text(struct profile *profile, uint32_t set, const char *key, const char *text)
{
    if (!text)
        return set;
    struct label label = { .key = profile_string(profile, key) };
    label.text = profile_string(profile, text);
    return profile_label_set_with(profile, set, label);
}

// Without the runtime's own frames, all work would pass for the user's.
static void categorize(struct profile *profile, enum source source, bool knows_work)
{
    struct categorizer *categorizer = categorizer_create(profile);
    str_id category_key = profile_string(profile, LABEL_CATEGORY);
    str_id sleeping_key = profile_string(profile, "thread_sleeping");
    vec_for_each (sample, &profile->samples) {
        if (profile_find_label(profile, sample->label_set, category_key))
            continue;
        const struct label *sleeping = profile_find_label(profile, sample->label_set, sleeping_key);
        uint32_t stack = source == SOURCE_PPROF_JL_ALLOCS ? above_allocator(profile, sample->stack)
                                                          : sample->stack;
        struct sample_labels labels = { 0 };
        const char *category = NULL;
        if (sleeping && text_equal(profile_text(profile, sleeping->text), "true")) {
            category = CATEGORY_IDLE;
        } else if (source == SOURCE_PERF && is_in_kernel(profile, stack)) {
            category = CATEGORY_KERNEL;
        } else if (knows_work) {
            category = profile_text(profile, categorizer_category(categorizer, stack));
            categorizer_label(categorizer, stack, &labels);
        }
        uint32_t set = with_text(profile, sample->label_set, LABEL_CATEGORY, category);
        set = with_text(profile, set, LABEL_DETAIL, labels.detail);
        sample->label_set = with_text(profile, set, LABEL_CALLEE, labels.callee);
    }
    categorizer_destroy(categorizer);
    profile_release_indices(profile);
}

// The runtimes know functions by their bare names, so they wear those meanwhile.
static void categorize_by_bare_names(struct profile *profile, enum source source)
{
    CLEANUP(arena_deinit) struct arena scratch = { 0 };
    AUTO_VEC u32_vec names = { 0 };
    vec_for_each (function, &profile->functions) {
        vec_push(&names, function->name);
        function->name = profile_string(profile, bare_name(profile, function, &scratch));
    }
    categorize(profile, source, has_origin(profile, ORIGIN_RUNTIME));
    for (size_t id = 0; id < names.len; id++)
        profile->functions.items[id].name = names.items[id];
}

void adopt_profile(struct profile *profile)
{
    enum source source = source_of(profile);
    if (source == SOURCE_OTHER)
        return;
    adopt_functions(profile, source);
    // Julia's text gets none: it does not say which samples are of sleeping threads.
    if (source >= SOURCE_PPROF_JL)
        categorize_by_bare_names(profile, source);
    else if (source == SOURCE_PERF && has_origin(profile, ORIGIN_MANAGED))
        categorize(profile, source, true);
}
