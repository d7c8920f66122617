#include "capture/engine.h"

#include "base/text.h"
#include "capture/perf/perf.h"
#include "os/clock.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

enum {
    SPARE_DESCRIPTORS = 12 // for the rest of the recorder
};

int64_t kernel_tick_ns(void)
{
    struct timespec step = { 0 };
    clock_getres(CLOCK_MONOTONIC_COARSE, &step);
    // A kernel that is emulated may claim any precision.
    return step.tv_nsec >= NS_PER_MS / 2 ? step.tv_nsec : 10 * NS_PER_MS;
}

bool kernel_setting(const char *name, int64_t *value)
{
    AUTO_FREE char *path = xasprintf("/proc/sys/kernel/%s", name);
    AUTO_VEC buffer content = { 0 };
    if (!file_read(path, 4096, &content))
        return false;
    char *text = buffer_text(&content);
    return text_parse_i64(strsep(&text, "\n"), value);
}

int64_t engine_period_ns(const struct record_options *options)
{
    int64_t period_ns = NS_PER_S / options->rate_hz, tick_ns = kernel_tick_ns();
    if (options->engine != ENGINE_TIMER)
        return period_ns;
    return MAX((period_ns + tick_ns / 2) / tick_ns, 1) * tick_ns;
}

static struct source *open_perf(const struct record_options *options, uint32_t pid,
                                struct error *error)
{
    if (perf_is_fatal()) {
        error_format(error, "perf events are not available (a seccomp filter forbids them); add "
                            "perf_event_open to the filter");
        return NULL;
    }
    int spare[SPARE_DESCRIPTORS];
    for (size_t i = 0; i < ARRAY_LEN(spare); i++)
        spare[i] = open("/", O_PATH | O_CLOEXEC);
    int64_t period_ns = engine_period_ns(options);
    struct source *perf = options->pid             ? perf_open_idle(period_ns, error)
                          : options->job.is_shared ? perf_open_by_thread(pid, period_ns, error)
                                                   : perf_open_for_exec(pid, period_ns, error);
    for (size_t i = 0; i < ARRAY_LEN(spare); i++)
        close_pointee(&spare[i]);
    return perf;
}

static void check_rate_limit(struct profile *profile, int64_t rate_hz)
{
    int64_t most;
    if (kernel_setting("perf_event_max_sample_rate", &most) && most < rate_hz)
        profile_warn(profile,
                     "The kernel allows %" PRId64 " samples a second, not %" PRId64
                     ", so the time between them shows as " FRAME_KERNEL
                     ". Lower --rate, or raise kernel.perf_event_max_sample_rate.",
                     most, rate_hz);
}

static void announce_fallback(const struct record_options *options, const struct error *cause)
{
    // One line is enough for a whole job.
    if (options->job.is_shared && options->job.rank != 0)
        return;
    options->say("%.*s, so the timer engine records: %" PRId64
                 " samples a second, and no stacks from static or setuid programs; "
                 "see 'auger doctor'",
                 (int)strcspn(cause->message, ";"), cause->message,
                 MAX(NS_PER_S / engine_period_ns(options), 1));
}

bool engine_open(struct recorder *recorder, struct record_options *options, uint32_t pid,
                 struct error *error)
{
    struct profile *profile = recorder->builder.profile;
    struct source *perf = options->engine == ENGINE_TIMER ? NULL : open_perf(options, pid, error);
    if (perf) {
        options->engine = ENGINE_PERF;
        vec_push(&recorder->sources, perf);
        recorder->tracker.sees_switches = true;
        check_rate_limit(profile, options->rate_hz);
    } else if (options->pid) {
        return error_wrap(error, "cannot attach");
    } else if (options->engine == ENGINE_PERF) {
        return false;
    } else if (options->engine == ENGINE_AUTO) {
        options->engine = ENGINE_TIMER;
        announce_fallback(options, error);
    }
    profile_set_fact(profile, FACT_ENGINE, perf ? "perf" : "timer");
    return true;
}
