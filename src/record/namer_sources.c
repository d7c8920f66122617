// Chooses the source text that goes into the profile: the lines of its hottest functions, within a
// budget. Part of the namer, on the builder's thread.
#include "base/windows_path.h"
#include "record/namer_internal.h"
#include "runtimes/runtimes.h"

// Libraries' text can be found again in their installation, so only the hottest is kept.
enum {
    OWN_BUDGET = 640 << 10,
    LIBRARY_BUDGET = 192 << 10,
    CONTEXT_LINES = 6,
    MAX_LINES_FROM_START = 400,
};
#define MIN_LIBRARY_SHARE 0.002

struct candidate {
    uint32_t function;
    uint32_t first_line, last_line; // of those sampled
    double flat, cumulative;
};

typedef VEC(struct candidate) candidate_vec;

static void find_candidates(const struct profile *profile, const struct weights *weights,
                            candidate_vec *candidates)
{
    vec_resize(candidates, profile->functions.len);
    for (uint32_t id = 1; id < profile->locations.len; id++) {
        const struct line *lines = profile_lines(profile, id);
        for (size_t i = 0; i < profile->locations.items[id].line_count; i++) {
            struct candidate *candidate = &candidates->items[lines[i].function];
            if (!lines[i].line || weights->cumulative[id] <= 0)
                continue;
            candidate->function = lines[i].function;
            if (!candidate->first_line || lines[i].line < candidate->first_line)
                candidate->first_line = lines[i].line;
            candidate->last_line = MAX(candidate->last_line, lines[i].line);
            candidate->flat += weights->flat[id];
            candidate->cumulative += weights->cumulative[id];
        }
    }
    size_t kept = 0;
    vec_for_each (candidate, candidates)
        if (candidate->function)
            candidates->items[kept++] = *candidate;
    candidates->len = kept;
}

static int compare_hotter_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->flat != b->flat ? COMPARE(b->flat, a->flat) : COMPARE(b->cumulative, a->cumulative);
}

static uint64_t line_key(str_id file, size_t line)
{
    return (uint64_t)file << 32 | line;
}

// Attaches those of the lines that the profile lacks, while they fit.
static void attach_lines(struct namer *namer, str_id name, const struct source_file *file,
                         size_t first, size_t last, size_t *spent, size_t budget)
{
    AUTO_VEC buffer text = { 0 };
    uint32_t run_start = 0;
    for (size_t number = first; number <= last + 1; number++) {
        struct bytes line = source_file_line(file, (uint32_t)number);
        if (number <= last && line.data && *spent + line.size < budget &&
            !(*u64_map_slot(&namer->attached_lines, line_key(name, number)))++) {
            run_start = text.len ? run_start : (uint32_t)number;
            buffer_add(&text, line.data, line.size);
            buffer_add_byte(&text, '\n');
            *spent += line.size + 1;
        } else if (text.len) {
            profile_add_source(namer->profile,
                               &(struct source_excerpt){ name, run_start, buffer_bytes(&text) });
            text.len = 0;
        }
    }
}

static void attach(struct namer *namer, const struct candidate *candidate)
{
    struct function function = namer->profile->functions.items[candidate->function];
    const char *path = profile_text(namer->profile, function.file);
    bool is_library = runtimes_is_library_file(path);
    if (!path_is_absolute(path) || (is_library && candidate->flat < MIN_LIBRARY_SHARE))
        return;
    const struct source_file *file = source_finder_find(locator_sources(namer->locator), path);
    if (!file)
        return;
    size_t first = candidate->first_line;
    if (function.start_line && first - function.start_line <= MAX_LINES_FROM_START)
        first = function.start_line;
    first = first > CONTEXT_LINES ? first - CONTEXT_LINES : 1;
    size_t last = MIN((size_t)candidate->last_line + CONTEXT_LINES, file->line_count);
    size_t budget = namer_budget(namer, is_library ? LIBRARY_BUDGET : OWN_BUDGET);
    attach_lines(namer, function.file, file, first, last,
                 is_library ? &namer->spent.other_source : &namer->spent.own_source,
                 candidate->flat >= HOT_SHARE ? budget * 2 : budget);
}

void namer_attach_sources(struct namer *namer, const struct weights *weights)
{
    AUTO_VEC candidate_vec candidates = { 0 };
    find_candidates(namer->profile, weights, &candidates);
    vec_sort(&candidates, compare_hotter_first);
    vec_for_each (candidate, &candidates)
        attach(namer, candidate);
}
