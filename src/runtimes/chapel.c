// Chapel: the compiler's C names, and the qthreads scheduler that runs its tasks.
#include "base/text.h"
#include "runtimes/runtime.h"

// The length of `foo` in foo_chpl or foo_chpl2, or 0. The C compiler may add a suffix, like
// .part.0.
static size_t source_name_length(const char *name)
{
    static const char mark[] = "_chpl";
    size_t end = strcspn(name, "."), mark_length = strlen(mark);
    while (end && name[end - 1] >= '0' && name[end - 1] <= '9')
        end--;
    bool marked = end > mark_length && strncmp(name + end - mark_length, mark, mark_length) == 0;
    return marked ? end - mark_length : 0;
}

static bool chapel_refine(struct raw_function *function, struct arena *scratch)
{
    static const char *const task_wrappers[] = { "wrapcoforall_fn", "wrapcobegin_fn",
                                                 "wrapbegin_fn", "wrapon_fn", NULL };
    static const char *const task_bases[] = { "qthread_wrapper", "chapel_wrapper", NULL };
    size_t length = source_name_length(function->name);
    if (length) {
        function->name = arena_text(scratch, function->name, length);
        function->origin =
            name_matches_any(function->name, task_wrappers) ? ORIGIN_WRAPPER : ORIGIN_MANAGED;
    } else if (name_matches_any(function->name, task_bases) ||
               (text_equal(function->name, "main_wrapper") &&
                text_starts_with(path_basename(function->file), "tasks-"))) {
        function->origin = ORIGIN_WRAPPER;
    } else if (text_ends_with(function->file, ".chpl")) {
        function->origin = ORIGIN_MANAGED;
    } else {
        return false;
    }
    return true;
}

static struct activity chapel_activity(const struct frame_identity *frame)
{
    // Tasks run on stacks of their own, so no real work lies below any of these.
    static const char *const scheduler[] = { "qthread_master",          "qthread_main",
                                             "qt_scheduler_get_thread", "qt_threadqueue_dequeue*",
                                             "qthread_steal",           "qthread_yield_",
                                             "chpl_task_yield",         NULL };
    if (frame->origin == ORIGIN_NATIVE && name_matches_any(frame->name, scheduler))
        return (struct activity){ CATEGORY_SPIN, REACH_NATIVE, false };
    return (struct activity){ 0 };
}

static const char *const installed[] = {
    "$CHPL_HOME/",         "/modules/internal/",    "/modules/standard/",
    "/modules/dists/",     "/modules/layouts/",     "/modules/packages/",
    "/runtime/src/tasks/", "/third-party/qthread/", NULL
};

const struct runtime chapel_runtime = { .refine = chapel_refine,
                                        .library_marks = installed,
                                        .activity = chapel_activity,
                                        .task_entry = "qthread_wrapper" };
