// What is done to heap dumps once they are merged and named: finding the allocator's own frames,
// which views hide, and explaining metrics that came out empty.
#include "base/text.h"
#include "formats/heap_dump.h"

#include <inttypes.h>
#include <math.h>

#define NOTE_ON_ALLOC FACT_NOTE_PREFIX METRIC_ALLOC_OBJECTS "," METRIC_ALLOC_SPACE
#define NOTE_ON_INUSE FACT_NOTE_PREFIX METRIC_INUSE_OBJECTS "," METRIC_INUSE_SPACE

// How a frame belongs to the allocator, if it does.
enum role {
    ROLE_NONE,
    ROLE_INTERNAL, // called only by the allocator
    ROLE_ENTRY,    // called by the program
    ROLE_SUSPECT,  // such as `my_malloc`: an entry under a build's prefix, or the program's wrapper
};

static const char *const standard_entries[] = { "malloc",        "calloc", "realloc", "memalign",
                                                "aligned_alloc", "valloc", "free" };
static const char *const jemalloc_entries[] = { "mallocx", "rallocx", "xallocx", "dallocx",
                                                "malloc_default" };
static const char *const exact_entries[] = { "posix_memalign", "pvalloc",
                                             "cfree",          "newImpl",
                                             "fallback_impl",  "fallbackNewImpl",
                                             "do_malloc",      "DoSampledAllocation" };
static const char *const entry_starts[] = { "operator new",         "newImpl<",
                                            "void* newImpl<",       "fallback_impl<",
                                            "void* fallback_impl<", "tc_new",
                                            "tcmalloc::",           "TCMalloc" };
static const char *const internals[] = { "prof_backtrace",   "prof_backtrace_impl",
                                         "prof_tctx_create", "prof_alloc_prep",
                                         "imalloc",          "imalloc_body",
                                         "irallocx_prof",    "ixallocx_prof" };

static bool matches_any(const char *name, bool (*matches)(const char *, const char *),
                        const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (matches(name, list[i]))
            return true;
    return false;
}

#define MATCHES_ANY(name, matches, list) matches_any(name, matches, list, ARRAY_LEN(list))

// Whether the name is `base` after a prefix that ends in an underscore, or after none.
static bool is_prefixed(const char *name, const char *base)
{
    return text_equal(name, base) ||
           (text_ends_with(name, base) && name[strlen(name) - strlen(base) - 1] == '_');
}

// The same, for the prefixes that allocators are known to use: je_, chpl_je_, _rjem_, tc_.
static bool has_known_prefix(const char *name, const char *base)
{
    if (!text_ends_with(name, base))
        return false;
    AUTO_FREE char *prefix = xstrndup(name, strlen(name) - strlen(base));
    if (text_ends_with(prefix, "posix_"))
        prefix[strlen(prefix) - strlen("posix_")] = '\0';
    return !*prefix || is_prefixed(prefix, "je_") || text_ends_with(prefix, "jem_") ||
           text_equal(prefix, "tc_");
}

static enum role role_by_name(const char *name)
{
    if (MATCHES_ANY(name, is_prefixed, internals))
        return ROLE_INTERNAL;
    if (MATCHES_ANY(name, text_ends_with, jemalloc_entries) ||
        MATCHES_ANY(name, text_equal, exact_entries) ||
        MATCHES_ANY(name, text_starts_with, entry_starts) ||
        MATCHES_ANY(name, has_known_prefix, standard_entries))
        return ROLE_ENTRY;
    return MATCHES_ANY(name, text_ends_with, standard_entries) ? ROLE_SUSPECT : ROLE_NONE;
}

static bool is_allocator_library(const struct profile *profile, uint32_t mapping)
{
    const char *name = path_basename(profile_text(profile, profile->mappings.items[mapping].file));
    return text_starts_with(name, "libjemalloc") || text_starts_with(name, "libtcmalloc");
}

// The function that holds the location's machine code, or 0.
static uint32_t outer_function(const struct profile *profile, uint32_t location)
{
    uint32_t count = profile->locations.items[location].line_count;
    return count ? profile_lines(profile, location)[count - 1].function : 0;
}

// Only the allocator calls its internals, so a suspect that does is its entry, whatever the prefix.
static void confirm_suspects(const struct profile *profile, uint8_t *roles)
{
    vec_for_each (stack, &profile->stacks) {
        uint32_t caller = outer_function(profile, profile->stacks.items[stack->parent].location);
        if (roles[outer_function(profile, stack->location)] == ROLE_INTERNAL &&
            roles[caller] == ROLE_SUSPECT)
            roles[caller] = ROLE_ENTRY;
    }
}

// Only a function can be marked, so the allocator's library needs one even when it is missing.
static void name_missing_allocator(struct profile *profile)
{
    vec_for_each (location, &profile->locations) {
        if (location->line_count || !is_allocator_library(profile, location->mapping))
            continue;
        str_id name = profile_string(profile, "[allocator]");
        uint32_t function =
            profile_function(profile, (struct function){ .name = name, .system_name = name });
        location->first_line = (uint32_t)profile->lines.len;
        location->line_count = 1;
        vec_push(&profile->lines, (struct line){ .function = function });
    }
}

static void mark_allocator(struct profile *profile)
{
    name_missing_allocator(profile);
    AUTO_FREE uint8_t *roles = xcalloc(profile->functions.len, 1);
    for (size_t id = 1; id < profile->functions.len; id++)
        roles[id] = role_by_name(profile_text(profile, profile->functions.items[id].name));
    for (uint32_t id = 1; id < profile->locations.len; id++)
        if (outer_function(profile, id) &&
            is_allocator_library(profile, profile->locations.items[id].mapping))
            roles[outer_function(profile, id)] = ROLE_ENTRY;
    confirm_suspects(profile, roles);
    for (size_t id = 1; id < profile->functions.len; id++)
        if (roles[id] == ROLE_ENTRY || roles[id] == ROLE_INTERNAL)
            profile->functions.items[id].origin = ORIGIN_ALLOCATOR;
}

static double total_of(const struct profile *profile, const char *metric_name)
{
    int metric = profile_find_metric(profile, metric_name);
    double total = 0;
    for (uint32_t sample = 0; metric >= 0 && sample < profile->samples.len; sample++)
        total += fabs((double)profile_values(profile, sample)[metric]);
    return total;
}

static void explain_empty_jemalloc_dump(struct profile *profile)
{
    // jemalloc may sample a process's first allocation at any rate, so few dumps are quite empty.
    double noise = 2 * (double)profile->period * (double)MAX(profile->label_sets.len - 1, 1);
    double allocated = total_of(profile, METRIC_ALLOC_SPACE),
           in_use = total_of(profile, METRIC_INUSE_SPACE);
    if (in_use <= noise && allocated > noise) {
        profile_set_fact(profile, NOTE_ON_INUSE,
                         "Nearly all sampled memory had been freed when jemalloc wrote the dump, "
                         "as is usual at exit. Use --alloc_space to see "
                         "all allocations, or add prof_gdump:true or lg_prof_interval:30 to "
                         "MALLOC_CONF for dumps during the run.");
    } else if (in_use > noise && allocated == 0) {
        profile_set_fact(profile, NOTE_ON_ALLOC,
                         "The dump has only the memory that was still in use. Add prof_accum:true "
                         "to MALLOC_CONF to count all allocations.");
    } else if (in_use <= noise) {
        AUTO_FREE char *why = xasprintf(
            "The dump has next to no samples, so any value is noise. %s once in %" PRId64
            " bytes is too coarse for this program. Add prof_accum:true,lg_prof_sample:10 to "
            "MALLOC_CONF, and use --alloc_space.",
            allocated == 0
                ? "Either prof_accum is off and the memory had been freed by then, or sampling"
                : "Sampling",
            profile->period);
        profile_set_fact(profile, NOTE_ON_ALLOC, why);
        profile_set_fact(profile, NOTE_ON_INUSE, why);
    }
}

// A saved profile brings its explanations along, and merging may have made them untrue.
static void forget_explanations(struct profile *profile)
{
    for (size_t i = profile->attached.facts.len; i--;) {
        const char *key = profile_text(profile, profile->attached.facts.items[i].key);
        if (text_equal(key, NOTE_ON_ALLOC) || text_equal(key, NOTE_ON_INUSE))
            vec_splice(&profile->attached.facts, i, 1, 0);
    }
}

void heap_dump_finish(struct profile *profile)
{
    const char *allocator = profile_fact(profile, FACT_HEAP_DUMP);
    if (!allocator)
        return;
    mark_allocator(profile);
    forget_explanations(profile);
    if (text_equal(allocator, "jemalloc"))
        explain_empty_jemalloc_dump(profile);
    else if (total_of(profile, METRIC_ALLOC_SPACE) > 0 &&
             total_of(profile, METRIC_INUSE_SPACE) == 0)
        profile_set_fact(profile, NOTE_ON_INUSE,
                         "All memory had been freed when the dump was written. Use --alloc_space "
                         "to see all allocations.");
}
