#include "capture/perf/engine.h"

#include "capture/linux/kernel.h"
#include "capture/perf/perf.h"
#include "os/file.h"

#include <fcntl.h>

enum {
    SPARE_DESCRIPTORS = 12 // kept from the rings, for the rest of the recorder
};

static bool open_perf(struct engine *engine, const struct engine_request *request,
                      struct error *error)
{
    if (perf_is_fatal())
        return error_set(error,
                         "perf events are not available (a seccomp filter forbids them); add "
                         "perf_event_open to the filter");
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
    engine->sees_switches = engine->sees_every_process = true;
    kernel_setting("perf_event_max_sample_rate", &engine->highest_rate_hz);
    return engine->source;
}

const struct engine_type perf_engine = { .name = "perf", .can_attach = true, .open = open_perf };
