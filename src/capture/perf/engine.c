#include "capture/perf/engine.h"

#include "capture/linux/kernel.h"
#include "capture/perf/perf.h"
#include "capture/perf/period.h"
#include "os/file.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    SPARE_DESCRIPTORS = 12 // kept from the rings, for the rest of the recorder
};

static bool open_source(struct engine *engine, const struct engine_request *request,
                        struct error *error)
{
    if (perf_is_fatal())
        return perf_fail(PERF_KILLED_BY_SECCOMP, error);
    int spare[SPARE_DESCRIPTORS];
    for (size_t i = 0; i < ARRAY_LEN(spare); i++)
        spare[i] = open("/", O_PATH | O_CLOEXEC);
    if (!request->pid)
        engine->source = perf_open_idle(engine->period_ns, error);
    else if (request->shares_machine)
        engine->source = perf_open_by_thread(request->pid, engine->period_ns, error);
    else
        engine->source = perf_open_for_exec(request->pid, engine->period_ns, error);
    for (size_t i = 0; i < ARRAY_LEN(spare); i++)
        close_pointee(&spare[i]);
    return engine->source;
}

static bool open_perf(struct engine *engine, const struct engine_request *request,
                      struct error *error)
{
    if (!open_source(engine, request, error)) {
        struct perf_failure failure = perf_describe_failure(errno);
        snprintf(engine->obstacle, sizeof engine->obstacle, "%s", failure.cause);
        return false;
    }
    engine->sees_switches = engine->sees_every_process = true;
    if (engine->source->watch) {
        engine->faults_per_clue = perf_faults_per_clue(engine->period_ns);
        engine->page_fault_ns = kernel_page_fault_ns;
        engine->system_call_rank = kernel_system_call_rank;
    }
    kernel_setting("perf_event_max_sample_rate", &engine->highest_rate_hz);
    return true;
}

const struct engine_type perf_engine = { .name = "perf", .can_attach = true, .open = open_perf };
