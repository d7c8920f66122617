#include "record/session.h"

#include "capture/agent/source.h"
#include "capture/attach.h"
#include "capture/child.h"
#include "capture/engine.h"
#include "capture/perf/perf.h"
#include "features/cpu/cpu.h"
#include "features/cpu/process_clocks.h"
#include "features/heap/heap.h"
#include "features/ranks.h"
#include "features/regions/announced_code.h"
#include "features/regions/pause.h"
#include "features/regions/regions.h"
#include "features/wall/wall.h"
#include "os/clock.h"
#include "os/linux/proc.h"
#include "os/progress.h"
#include "record/quality.h"
#include "record/recorder.h"
#include "runtimes/julia/statements.h"
#include "runtimes/runtimes.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#define FINISHING "finishing the profile"

static void add_shell_word(buffer *line, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    if (*word && !word[strspn(word, plain)]) {
        buffer_add_text(line, word);
        return;
    }
    buffer_add_byte(line, '\'');
    for (; *word; word++)
        buffer_add(line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    buffer_add_byte(line, '\'');
}

static void describe(struct profile *profile, const struct record_options *options)
{
    AUTO_VEC buffer line = { 0 }, running = { 0 };
    AUTO_VEC string_vec words = { 0 };
    if (options->pid)
        proc_read_file(options->pid, "cmdline", &running);
    for (size_t at = 0; at < running.len; at += strlen(vec_last(&words)) + 1)
        vec_push(&words, buffer_text(&running) + at);
    vec_push(&words, NULL);
    for (char *const *word = options->pid ? words.items : options->command; *word; word++) {
        if (line.len)
            buffer_add_byte(&line, ' ');
        add_shell_word(&line, *word);
    }
    profile_set_fact(profile, FACT_COMMAND, buffer_text(&line));
    AUTO_FREE char *rate = xasprintf("%" PRId64, options->rate_hz);
    profile_set_fact(profile, FACT_RATE, rate);
}

static void note_exit(struct profile *profile, int wait_status)
{
    AUTO_FREE char *status = xasprintf("%d", WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status)
                                                                      : WEXITSTATUS(wait_status));
    profile_set_fact(profile, FACT_EXIT_STATUS, status);
}

// Every command can reach the recorder, but the agent is preloaded only where it is needed.
static bool open_agents(struct recorder *recorder, const struct record_options *options,
                        string_vec *settings, struct error *error)
{
    bool preload = options->heap_interval || options->engine == ENGINE_TIMER;
    struct agent_source *agents = agent_source_create(options->pid, error);
    if (!agents)
        return !preload;
    recorder->tracker.agents = agents;
    vec_push(&recorder->sources, agent_source_as_source(agents));
    vec_push(settings, xasprintf(AGENT_VARIABLE "=%s", agent_source_address(agents)));
    return !preload || agent_add_preload(settings, error);
}

// Serves the calls that a program makes through auger.h and Intel's libraries.
static void add_instrumentation(struct recorder *recorder, const struct record_options *options,
                                string_vec *settings)
{
    struct tracker *tracker = &recorder->tracker;
    if (tracker->agents) {
        recorder_add_feature(recorder, regions_feature_create(tracker));
        recorder_add_feature(recorder, announced_code_create());
    }
    recorder_add_feature(recorder,
                         pause_feature_create(tracker, &recorder->sources, options->starts_paused));
    AUTO_FREE char *problem = options->pid ? NULL : regions_environment(settings);
    if (problem)
        profile_warn(recorder->builder.profile, "%s", problem);
}

// Adds the features, and the settings that they need in the command's environment.
static void add_features(struct recorder *recorder, const struct record_options *options,
                         uint32_t pid, string_vec *settings)
{
    runtimes_environment(settings);
    add_instrumentation(recorder, options, settings);
    recorder_add_feature(recorder, julia_statements_create());
    recorder_add_feature(recorder, ranks_feature_create(options->job));
    int64_t period_ns = engine_period_ns(options);
    struct feature *cpu = cpu_feature_create(period_ns, options->with_wall);
    recorder_add_feature(recorder, cpu);
    if (options->with_wall)
        recorder_add_feature(recorder, wall_feature_create());
    if (options->engine == ENGINE_TIMER)
        recorder_add_feature(recorder, timer_feature_create(&recorder->tracker, cpu, period_ns, pid,
                                                            options->command[0]));
    if (options->heap_interval)
        recorder_add_feature(recorder,
                             heap_feature_create(recorder->tracker.agents, options->heap_interval,
                                                 options->pid != 0));
}

static bool equip(struct recorder *recorder, const struct record_options *options, uint32_t pid,
                  string_vec *settings, struct error *error)
{
    if (!open_agents(recorder, options, settings, error))
        return false;
    add_features(recorder, options, pid, settings);
    return true;
}

static int record_child(struct recorder *recorder, struct record_options *options,
                        struct child *child, struct error *error)
{
    // What the command's environment needs depends on which engine could be had.
    CLEANUP(string_vec_free) string_vec settings = { 0 };
    if (!engine_open(recorder, options, (uint32_t)child->pid, error) ||
        !equip(recorder, options, (uint32_t)child->pid, &settings, error))
        return EXIT_RECORDER_FAILED;
    // The rings hold the first moments, so no thread is needed until the command is known to run.
    int failure = child_release(child, options->command[0], &settings, error);
    if (failure)
        return failure;
    recorder_start(recorder);
    bool ended =
        child_wait(child, options->duration_ns ? monotonic_ns() + options->duration_ns : 0);
    struct progress *progress = progress_begin(FINISHING);
    recorder_stop(recorder);
    if (ended)
        note_exit(recorder->builder.profile, child->wait_status);
    if (ended)
        cpu_book_exits(&recorder->builder, child->cpu_ns, options->engine == ENGINE_PERF);
    quality_add_warnings(recorder->builder.profile);
    bool written = recorder_write(recorder, error);
    progress_end(&progress);
    if (written && !ended)
        options->say("the recording is complete in %s; waiting for the command to end",
                     options->output);
    child_wait(child, 0);
    return written ? 0 : EXIT_RECORDER_FAILED;
}

static int record_command(struct recorder *recorder, struct record_options *options,
                          struct session_result *result, struct error *error)
{
    struct child child;
    int failure = child_prepare(&child, options->command, error)
                      ? record_child(recorder, options, &child, error)
                      : EXIT_RECORDER_FAILED;
    if (child.ended)
        *result = (struct session_result){ recorder->builder.profile, child.wait_status };
    child_deinit(&child);
    return failure;
}

static int record_running(struct recorder *recorder, struct record_options *options,
                          struct session_result *result, struct error *error)
{
    CLEANUP(string_vec_free) string_vec settings = { 0 };
    struct attachment attachment;
    if (!equip(recorder, options, options->pid, &settings, error) ||
        !attachment_init(&attachment, options, error))
        return EXIT_RECORDER_FAILED;
    bool ok = engine_open(recorder, options, options->pid, error) &&
              attachment_follow(&attachment, vec_last(&recorder->sources), error);
    if (ok) {
        recorder_start_draining(recorder);
        perf_enable(vec_last(&recorder->sources));
        int64_t since_ns = monotonic_ns();
        attachment_introduce(&attachment, &recorder->tracker, since_ns);
        recorder_start(recorder);
        if (!options->duration_ns && !options->is_controlled && isatty(STDERR_FILENO))
            options->say("recording process %" PRIu32 "; press Ctrl-C to stop", options->pid);
        attachment_wait(&attachment, options->duration_ns ? since_ns + options->duration_ns : 0);
        AUTO_PROGRESS struct progress *progress = progress_begin(FINISHING);
        recorder_stop(recorder);
        quality_add_warnings(recorder->builder.profile);
        ok = recorder_write(recorder, error);
        result->profile = recorder->builder.profile;
    }
    attachment_deinit(&attachment);
    return ok ? 0 : EXIT_RECORDER_FAILED;
}

int session_run(const struct record_options *options, struct session_result *result,
                struct error *error)
{
    *result = (struct session_result){ 0 };
    struct recorder *recorder = recorder_create(options->output, error);
    if (!recorder)
        return EXIT_RECORDER_FAILED;
    recorder->with_source_text = options->with_source_text;
    recorder->say = options->say;
    describe(recorder->builder.profile, options);
    struct record_options chosen = *options;
    int failure = options->pid ? record_running(recorder, &chosen, result, error)
                               : record_command(recorder, &chosen, result, error);
    if (result->profile)
        recorder->builder.profile = NULL;
    recorder_destroy(recorder);
    return failure;
}
