#include "runtimes/runtimes.h"

#include "base/text.h"
#include "runtimes/runtime.h"

static const struct runtime *const runtimes[] = {
    &julia_runtime,       &chapel_runtime, &javascript_runtime,
    &thread_pool_runtime, &mpi_runtime,    &distributed_runtime,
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

void runtimes_refine_function(struct raw_function *function, struct arena *scratch)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i]->refine && runtimes[i]->refine(function, scratch))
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

struct activity runtimes_activity(const struct frame_identity *frame)
{
    struct activity activity = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(runtimes) && !activity.category; i++)
        if (runtimes[i]->activity)
            activity = runtimes[i]->activity(frame);
    return activity;
}

struct waiting runtimes_waiting(const struct frame_identity *frame)
{
    struct waiting waiting = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(runtimes) && !waiting.role && !waiting.category; i++)
        if (runtimes[i]->waiting)
            waiting = runtimes[i]->waiting(frame);
    return waiting;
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
