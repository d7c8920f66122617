#include "runtimes/runtimes.h"

#include "base/text.h"
#include "runtimes/collector.h"
#include "runtimes/live.h"
#include "runtimes/runtime.h"
#include "runtimes/task_hooks.h"

// qthreads comes first, since Julia answers for the waits of any runtime's frames.
static const struct runtime *const runtimes[] = {
    &qthreads_runtime,    &julia_runtime,  &chapel_runtime,      &javascript_runtime,
    &thread_pool_runtime, &mpi_runtime,    &distributed_runtime, &toolchain_runtime,
    &c_library_runtime,   &python_runtime,
};

void runtimes_environment(string_vec *settings)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        for (const char *const *setting = runtimes[i]->environment; setting && *setting; setting++)
            vec_push(settings, xstrdup(*setting));
}

const char *runtimes_task_entry(size_t index)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i]->task_entry && index-- == 0)
            return runtimes[i]->task_entry;
    return NULL;
}

const struct live_runtime *runtimes_live(size_t index)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i]->live && index-- == 0)
            return runtimes[i]->live;
    return NULL;
}

void runtimes_refine_function(struct raw_function *function, struct arena *scratch)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i]->refine && runtimes[i]->refine(function, scratch))
            return;
}

void runtimes_adopt_function(struct raw_function *function, struct arena *scratch)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i]->adopt && runtimes[i]->adopt(function, scratch))
            return;
}

const char *runtimes_naming_advice(const char *path)
{
    const char *advice = NULL;
    for (size_t i = 0; i < ARRAY_LEN(runtimes) && !advice; i++)
        if (runtimes[i]->naming_advice)
            advice = runtimes[i]->naming_advice(path_basename(path));
    return advice;
}

const struct collector *runtimes_collector(void)
{
    return &julia_collector;
}

const struct task_hooks *runtimes_task_hooks(void)
{
    return &julia_task_hooks;
}

void runtimes_drop_counters(char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i]->drop_counters)
            runtimes[i]->drop_counters(name);
}

char *runtimes_plumbing_pattern(enum plumbing kind)
{
    AUTO_VEC buffer pattern = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i]->plumbing[kind])
            buffer_printf(&pattern, "%s%s", pattern.len ? "|" : "", runtimes[i]->plumbing[kind]);
    return xstrdup(buffer_text(&pattern));
}

static void find_homes(const struct profile *profile, struct source_homes *found)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i]->library_sources)
            runtimes[i]->library_sources->find_homes(profile, found);
}

static bool is_public(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i]->library_sources && runtimes[i]->library_sources->is_public(path))
            return true;
    return false;
}

const struct library_sources runtimes_library_sources = { find_homes, is_public };

bool runtimes_is_library_file(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++) {
        if (runtimes[i]->is_library_file && runtimes[i]->is_library_file(path))
            return true;
        for (const char *const *mark = runtimes[i]->library_marks; mark && *mark; mark++)
            if (strstr(path, *mark))
                return true;
    }
    return false;
}

bool runtimes_is_standard_file(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i]->is_standard_file && runtimes[i]->is_standard_file(path))
            return true;
    return false;
}

const struct jit_trial *runtimes_jit_trial(size_t index)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i]->jit_trial && index-- == 0)
            return runtimes[i]->jit_trial;
    return NULL;
}

struct activity runtimes_activity(const struct frame_identity *frame)
{
    struct activity activity = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(runtimes) && !activity.category; i++)
        if (runtimes[i]->activity)
            activity = runtimes[i]->activity(frame);
    return activity;
}

struct finer_cause runtimes_finer_cause(const struct frame_identity *frame)
{
    struct finer_cause cause = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(runtimes) && !cause.detail && !cause.callee; i++)
        if (runtimes[i]->finer_cause)
            cause = runtimes[i]->finer_cause(frame);
    return cause;
}

struct waiting runtimes_waiting(const struct frame_identity *frame)
{
    struct waiting waiting = { 0 };
    for (size_t i = 0;
         i < ARRAY_LEN(runtimes) && !waiting.role && !waiting.category && !waiting.is_in_task; i++)
        if (runtimes[i]->waiting)
            waiting = runtimes[i]->waiting(frame);
    return waiting;
}

static struct frame_identity identify(const struct profile *profile, uint32_t location,
                                      const struct line *line)
{
    const struct function *function = &profile->functions.items[line ? line->function : 0];
    str_id binary = profile->mappings.items[profile->locations.items[location].mapping].file;
    return (struct frame_identity){ profile_text(profile, function->name),
                                    profile_text(profile, function->file),
                                    path_basename(profile_text(profile, binary)),
                                    function->origin };
}

unsigned runtimes_traits(const struct profile *profile, uint32_t location, const struct line *line)
{
    static const struct {
        const char *category_or_detail;
        enum trait trait;
    } implied[] = {
        { CATEGORY_GC, TRAIT_COLLECTS },          { CATEGORY_COMPILE, TRAIT_PREPARES_CODE },
        { CATEGORY_SPIN, TRAIT_SCHEDULES },       { CATEGORY_COMMUNICATION, TRAIT_COMMUNICATES },
        { DETAIL_ALLOC, TRAIT_ALLOCATES },        { DETAIL_PARSE, TRAIT_PREPARES_CODE },
        { DETAIL_LOWERING, TRAIT_PREPARES_CODE }, { DETAIL_LOAD, TRAIT_PREPARES_CODE },
    };
    struct frame_identity frame = identify(profile, location, line);
    struct activity activity = runtimes_activity(&frame);
    const char *category =
        activity.category && activity.reach != REACH_SELF ? activity.category : "";
    const char *detail = runtimes_finer_cause(&frame).detail ?: "";
    unsigned traits = runtimes_waiting(&frame).role == ROLE_SYSTEM ? TRAIT_IS_SYSTEM : 0;
    for (size_t i = 0; i < ARRAY_LEN(implied); i++)
        if (text_equal(category, implied[i].category_or_detail) ||
            text_equal(detail, implied[i].category_or_detail))
            traits |= implied[i].trait;
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        traits |= runtimes[i]->traits ? runtimes[i]->traits(&frame) : 0;
    return traits;
}

const char *runtimes_pool(const struct profile *profile, uint32_t location, const struct line *line)
{
    struct frame_identity frame = identify(profile, location, line);
    const char *pool = NULL;
    for (size_t i = 0; i < ARRAY_LEN(runtimes) && !pool; i++)
        pool = runtimes[i]->pool ? runtimes[i]->pool(&frame) : NULL;
    return pool;
}

const char *runtimes_advice(const char *file, const char *topic)
{
    const char *advice = NULL;
    for (size_t i = 0; i < ARRAY_LEN(runtimes) && !advice; i++)
        advice = runtimes[i]->advice ? runtimes[i]->advice(file, topic) : NULL;
    return advice;
}

bool runtimes_is_scheduler(const char *library)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i]->schedulers && name_matches_any(library, runtimes[i]->schedulers))
            return true;
    return false;
}

bool name_matches_any(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        size_t length = strlen(*patterns);
        if ((*patterns)[length - 1] == '*' ? strncmp(name, *patterns, length - 1) == 0
                                           : strcmp(name, *patterns) == 0)
            return true;
    }
    return false;
}
