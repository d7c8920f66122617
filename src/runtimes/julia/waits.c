// Every wait of a task ends in the scheduler, so only the frames of Base above it tell what for. A
// thread with no task to run blocks on the stack of the last one, and is read in the same way.
#include "runtimes/julia/waits.h"

#include "base/text.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define SAYS(...) .only_when_parked = true, .category = __VA_ARGS__

// The first that matches holds.
static const struct {
    const char *file;
    const char *const *names; // NULL for all
    struct waiting waiting;
} functions[] = {
    { "task.jl", NAMES("poptask", "try_yieldto"), { .role = ROLE_PARKING } },
    { "task.jl", NAMES("wait"), { .parks = true } },
    { "task.jl",
      NAMES("task_done_hook", "wait_forever"),
      { SAYS(CATEGORY_WAIT_TASK), .ends_task = true } },
    { "task.jl", NAMES("yield"), { SAYS(CATEGORY_WAIT_CPU), .claim = CLAIM_WEAK } },
    { "task.jl", NAMES("_wait"), { SAYS(CATEGORY_WAIT_TASK) } },
    { "task.jl", NAMES("_wait_multiple"), { SAYS(CATEGORY_WAIT_TASK), .claim = CLAIM_OVERRIDES } },
    { "experimental.jl",
      NAMES("sync_end"),
      { SAYS(CATEGORY_WAIT_TASK), .claim = CLAIM_OVERRIDES } },
    { "asyncmap.jl", NULL, { SAYS(CATEGORY_WAIT_TASK), .claim = CLAIM_OVERRIDES } },
    { "condition.jl",
      NAMES("wait"),
      { SAYS(CATEGORY_WAIT_LOCK), .claim = CLAIM_WEAK, .joins_queue = true } },
    { "lock.jl", NAMES("wait_no_relock"), { .joins_queue = true } },
    { "lock.jl",
      NAMES("slowlock", "acquire"),
      { SAYS(CATEGORY_WAIT_LOCK), .is_contention = true } },
    { "lock.jl", NAMES("wait"), { SAYS(CATEGORY_WAIT_LOCK) } },
    { "channels.jl", NAMES("put*"), { SAYS(CATEGORY_WAIT_CHANNEL), .detail = DETAIL_PUT } },
    { "channels.jl",
      NAMES("take*", "fetch*", "wait", "iterate"),
      { SAYS(CATEGORY_WAIT_CHANNEL), .detail = DETAIL_TAKE } },
    { "asyncevent.jl", NAMES("_trywait", "sleep"), { SAYS(CATEGORY_WAIT_SLEEP) } },
    { "asyncevent.jl",
      NAMES("timedwait"),
      { SAYS(CATEGORY_WAIT_SLEEP), .claim = CLAIM_OVERRIDES } },
    { "process.jl", NAMES("wait"), { SAYS(CATEGORY_WAIT_CHILD) } },
    { "stream.jl", NULL, { SAYS(CATEGORY_WAIT_IO) } },
    { "Sockets.jl", NULL, { SAYS(CATEGORY_WAIT_IO) } },
    { "addrinfo.jl", NULL, { SAYS(CATEGORY_WAIT_IO) } },
    { "FileWatching.jl", NULL, { SAYS(CATEGORY_WAIT_IO) } },
    // Distributed hands a worker's answer over in a channel.
    { "remotecall.jl",
      NAMES("remotecall_fetch", "remotecall_wait"),
      { SAYS(CATEGORY_WAIT_CHILD), .detail = DETAIL_WORKER, .claim = CLAIM_OVERRIDES } },
    { "pmap.jl",
      NAMES("pmap"),
      { SAYS(CATEGORY_WAIT_CHILD), .detail = DETAIL_WORKER, .claim = CLAIM_OVERRIDES } },
    { "macros.jl",
      NAMES("preduce", "remotecall_eval"),
      { SAYS(CATEGORY_WAIT_CHILD), .detail = DETAIL_WORKER, .claim = CLAIM_OVERRIDES } },
    { "remotecall.jl",
      NAMES("take!"),
      { SAYS(CATEGORY_WAIT_CHANNEL), .detail = DETAIL_TAKE, .claim = CLAIM_OVERRIDES } },
    { "remotecall.jl",
      NAMES("put!"),
      { SAYS(CATEGORY_WAIT_CHANNEL), .detail = DETAIL_PUT, .claim = CLAIM_OVERRIDES } },
};

static struct waiting managed_waiting(const struct frame_identity *frame)
{
    if (*frame->file && !runtimes_is_standard_file(frame->file))
        return (struct waiting){ .is_users = true,
                                 .is_anonymous = text_starts_with(frame->name, "closure"),
                                 .is_in_task = true };
    struct waiting waiting = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(functions); i++)
        if (text_equal(path_basename(frame->file), functions[i].file) &&
            (!functions[i].names || name_matches_any(frame->name, functions[i].names))) {
            waiting = functions[i].waiting;
            break;
        }
    waiting.is_in_task = true;
    return waiting;
}

static struct waiting runtime_waiting(const char *name)
{
    name += text_starts_with(name, "ijl_");
    if (name_matches_any(name, NAMES("jl_task_get_next", "jl_switch")))
        return (struct waiting){ .role = ROLE_PARKING };
    if (name_matches_any(name, NAMES("jl_safepoint_wait_gc", "jl_safepoint_start_gc",
                                     "jl_gc_wait_for_the_world", "_jl_gc_collect")))
        return (struct waiting){ .category = CATEGORY_WAIT_GC };
    // Its own threads collect garbage, listen for signals and serve libuv.
    return (struct waiting){ .role = ROLE_POOL, .is_in_task = text_equal(name, "start_task") };
}

struct waiting julia_waiting(const struct frame_identity *frame)
{
    if (frame->origin == ORIGIN_MANAGED)
        return managed_waiting(frame);
    return frame->origin == ORIGIN_RUNTIME ? runtime_waiting(frame->name) : (struct waiting){ 0 };
}

bool julia_spins_for_lock(const struct frame_identity *frame)
{
    if (frame->origin == ORIGIN_RUNTIME)
        return name_matches_any(frame->name, NAMES("_jl_mutex_wait", "jl_gc_wait_for_the_world"));
    return frame->origin == ORIGIN_MANAGED && text_equal(frame->name, "slowlock") &&
           text_equal(path_basename(frame->file), "lock.jl");
}
