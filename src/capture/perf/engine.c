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

static struct source *open_rings(const struct engine_request *request, int64_t period_ns,
                                 struct error *error)
{
    struct counters *counters = request->counters;
    if (!request->pid)
        return perf_open_idle(period_ns, counters, error);
    if (request->shares_machine && !(counters && perf_counters_need_cpu_rings(counters))) {
        struct source *source = perf_open_by_thread(request->pid, period_ns, counters, error);
        // Older kernels let a hardware event share a software event's ring only if that is a CPU's.
        if (source || !counters || errno != EINVAL)
            return source;
    }
    return perf_open_for_exec(request->pid, period_ns, counters, error);
}

static bool open_source(struct engine *engine, const struct engine_request *request,
                        struct error *error)
{
    if (perf_is_fatal())
        return perf_fail(PERF_KILLED_BY_SECCOMP, error);
    int spare[SPARE_DESCRIPTORS];
    for (size_t i = 0; i < ARRAY_LEN(spare); i++)
        spare[i] = open("/", O_PATH | O_CLOEXEC);
    engine->source = open_rings(request, engine->period_ns, error);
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
    engine->counters = request->counters;
    engine->sees_switches = engine->sees_every_process = true;
    if (engine->source->watch) {
        engine->faults_per_clue = perf_faults_per_clue(engine->period_ns);
        engine->page_fault_ns = kernel_page_fault_ns;
        engine->system_call_rank = kernel_system_call_rank;
    }
    kernel_setting("perf_event_max_sample_rate", &engine->highest_rate_hz);
    return true;
}

const struct engine_type perf_engine = {
    .name = "perf", .can_attach = true, .has_counters = true, .open = open_perf
};
