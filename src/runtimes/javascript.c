// V8, as in Node.js. It announces "JS:*hot /app/main.js:3:13" anew for each tier that compiles it.
#include "base/text.h"
#include "base/windows_path.h"
#include "runtimes/runtime.h"

// Splits "PATH:LINE:COLUMN" or "PATH:LINE".
static void read_place(const char *place, struct raw_function *function, struct arena *scratch)
{
    if (text_starts_with(place, "file://"))
        place += strlen("file://");
    place += *place == '/' && path_has_drive(place + 1);
    size_t length = strlen(place);
    for (int numbers = 0; numbers < 2; numbers++) {
        const char *colon = memrchr(place, ':', length);
        if (!colon || colon[1] < '0' || colon[1] > '9')
            break;
        function->start_line = (uint32_t)strtoul(colon + 1, NULL, 10);
        length = (size_t)(colon - place);
    }
    // A line of an inlined function may be in another file.
    const char *file = arena_text(scratch, place, length);
    if (path_is_absolute(function->file) && !text_equal(function->file, file))
        function->start_line = 0;
    else
        function->file = file;
}

static bool javascript_refine(struct raw_function *function, struct arena *scratch)
{
    static const char *const kinds[] = { "JS:*",   "LazyCompile:*", "Function:*",
                                         "Eval:*", "Script:*",      NULL };
    if (!text_equal(function->module, "[jit]") || !name_matches_any(function->name, kinds))
        return false;
    const char *name = strchr(function->name, ':') + 1;
    name += strspn(name, "*~^+'");
    const char *place = strstr(name, " /");
    place = place ? place : strrchr(name, ' ');
    function->name = place ? arena_text(scratch, name, (size_t)(place - name)) : name;
    if (!*function->name)
        function->name = "(anonymous)";
    if (place)
        read_place(place + 1, function, scratch);
    return true;
}

static bool is_node(const char *library)
{
    static const char *const files[] = { "node", "nodejs", "libnode.*", NULL };
    return name_matches_any(library, files);
}

// Node links its pools statically. One of their threads has no work when it blocks outside a task.
static struct waiting javascript_waiting(const struct frame_identity *frame)
{
    static const char *const loops[] = {
        "worker", "node::(anonymous namespace)::PlatformWorkerThread",
        "node::WorkerThreadsTaskRunner::DelayedTaskScheduler::Start*",
        "node::inspector::(anonymous namespace)::StartIoThreadMain", NULL
    };
    static const char *const waits[] = { "uv_cond_wait", "uv_sem_wait", "uv__sem_wait",
                                         "uv_run",       "uv__io_poll", NULL };
    if (!is_node(frame->module))
        return (struct waiting){ 0 };
    if (name_matches_any(frame->name, loops))
        return (struct waiting){ .role = ROLE_POOL };
    return (struct waiting){ .role = name_matches_any(frame->name, waits) ? ROLE_SYSTEM
                                                                          : ROLE_PROGRAM };
}

static const char *javascript_naming_advice(const char *library)
{
    return is_node(library) ? "Start node with --perf-basic-prof." : NULL;
}

const struct runtime javascript_runtime = {
    .refine = javascript_refine,
    .naming_advice = javascript_naming_advice,
    .waiting = javascript_waiting,
    .library_marks = (const char *const[]){ "/node_modules/", NULL },
};
