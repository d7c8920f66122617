// The one engine of Windows. Its event tracing would cost less, but needs an administrator.
#include "capture/windows/guard.h"
#include "capture/windows/job.h"
#include "capture/windows/sampler.h"
#include "capture/windows/scheduler.h"

static bool open_engine(struct engine *engine, const struct engine_request *request,
                        struct error *error)
{
    if (!guard_ensure(error))
        return false;
    engine->period_ns = MAX(engine->period_ns, scheduler_facts()->clock_step_ns);
    engine->sees_every_process = engine->polls = true;
    engine->source = sampler_create(engine->period_ns);
    if (!engine->source)
        return error_set(error, "this Windows has no high-resolution timers; update it to Windows "
                                "10, version 1903, or later");
    if (request->pid)
        sampler_start(engine->source, command_job(), NULL);
    return true;
}

static const struct engine_type suspend_engine = {
    .name = "suspend", .can_attach = true, .limits = "", .open = open_engine
};

const struct engine_type *const engine_types[] = { &suspend_engine, NULL };
const char engine_choices[] = "auto|suspend";
const char *const system_without_agent = "Windows";
