#include "record/session.h"

#include "capture/agent/source.h"
#include "capture/child.h"
#include "os/clock.h"
#include "os/console.h"
#include "os/progress.h"
#include "profile/finding.h"
#include "record/attached.h"

#include <inttypes.h>
#include <unistd.h>

#define FINISHING "finishing the profile"

static const struct finding_kind rate_limited = {
    "rate-limited", SEVERITY_WARNING,
    "The kernel allows {0} samples a second, not {1}, so the time between them shows "
    "as " FRAME_KERNEL ". Lower --rate, or raise kernel.perf_event_max_sample_rate."
};
static const struct finding_kind outside_only = {
    "outside-only", SEVERITY_NOTE,
    "Nothing was loaded into the program (--outside-only), so its regions, marks, counters and "
    "pauses are missing, as are the names of code that it announces through ITT."
};

static const struct finding_kind no_agent = { "agent-not-ported", SEVERITY_NOTE,
                                              "Auger's agent is not ported to {subject}, so "
                                              "regions, marks, counters, pauses and ITT calls are "
                                              "not recorded." };

struct session {
    const struct record_options *options;
    feature_chooser *add_features;
    struct engine engine;
    struct recorder *recorder;
    struct profile *profile;
    string_vec settings; // for the command's environment
};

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

static void describe(struct profile *profile, struct target *target,
                     const struct record_options *options)
{
    AUTO_VEC buffer line = { 0 }, running = { 0 };
    AUTO_VEC string_vec words = { 0 };
    if (options->pid)
        target->read_text(target, options->pid, TARGET_COMMAND_LINE, &running);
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

static void note_exit(struct profile *profile, int exit_code)
{
    AUTO_FREE char *status = xasprintf("%d", exit_code);
    profile_set_fact(profile, FACT_EXIT_STATUS, status);
}

// `child_pid` is 0 when attaching.
static bool open_engine(struct session *session, uint32_t child_pid, struct error *error)
{
    const struct record_options *options = session->options;
    struct engine *engine = &session->engine;
    // One line is enough for a whole job.
    bool speaks = !options->job.is_shared || options->job.rank == 0;
    struct engine_request request = { .type = options->engine,
                                      .pid = child_pid,
                                      .rate_hz = options->rate_hz,
                                      .shares_machine = options->job.is_shared,
                                      .outside_only = options->outside_only,
                                      .counters = options->counters,
                                      .say = speaks ? options->say : NULL };
    if (!engine_open(engine, &request, error))
        return false;
    if (engine->source)
        vec_push(&session->recorder->sources, engine->source);
    profile_set_fact(session->profile, FACT_ENGINE, engine->type->name);
    if (engine->highest_rate_hz && engine->highest_rate_hz < options->rate_hz)
        profile_add_finding(
            session->profile,
            (struct finding){ .kind = &rate_limited,
                              .amounts = { engine->highest_rate_hz, options->rate_hz } });
    return true;
}

// Every command can reach the recorder, but the agent is preloaded only where it is needed.
static bool open_agents(struct session *session, struct error *error)
{
    if (session->options->outside_only) {
        profile_add_finding(
            session->profile,
            (struct finding){ .kind = system_without_agent ? &no_agent : &outside_only,
                              .subject = system_without_agent });
        return true;
    }
    const struct engine *engine = &session->engine;
    bool preload = session->options->heap_interval || engine->instruct_agents;
    struct agent_source *agents = agent_source_create(session->options->pid, error);
    if (!agents)
        return !preload;
    if (engine->instruct_agents)
        engine->instruct_agents(engine, agent_source_settings(agents));
    session->recorder->pipeline.tracker.agents = agents;
    vec_push(&session->recorder->sources, agent_source_as_source(agents));
    agent_source_advertise(agents, &session->settings);
    return !preload || agent_add_preload(&session->settings, error);
}

// Returns when the recording is to stop, or 0 for never.
static int64_t begin(struct session *session, uint32_t pid)
{
    struct pipeline *pipeline = &session->recorder->pipeline;
    const struct record_options *options = session->options;
    session->add_features(pipeline, &session->recorder->sources, options, pid, &session->settings);
    pipeline_begin(pipeline, options->duration_ns);
    return options->duration_ns ? pipeline->tracker.deadline_ns : 0;
}

static int record_child(struct session *session, struct child *child, struct error *error)
{
    const struct record_options *options = session->options;
    struct recorder *recorder = session->recorder;
    // What the command's environment needs depends on which engine could be had.
    if (!open_engine(session, child->pid, error) || !open_agents(session, error))
        return EXIT_RECORDER_FAILED;
    int64_t deadline_ns = begin(session, child->pid);
    // The rings hold the first moments, so no thread is needed until the command is known to run.
    int failure = child_release(child, options->command[0], &session->settings, error);
    if (failure)
        return failure;
    recorder_start(recorder);
    bool ended = child_wait(child, deadline_ns);
    struct progress *progress = progress_begin(FINISHING);
    recorder_stop(recorder, ended ? child->cpu_ns : 0);
    if (ended)
        note_exit(session->profile, child->ending.exit_code);
    bool written = pipeline_write(&recorder->pipeline, error);
    progress_end(&progress);
    if (written && !ended)
        options->say("the recording is complete in %s; waiting for the command to end",
                     options->output);
    child_wait(child, 0);
    return written ? 0 : EXIT_RECORDER_FAILED;
}

static int record_command(struct session *session, struct session_result *result,
                          struct error *error)
{
    struct child child;
    int failure = child_prepare(&child, session->options->command, error)
                      ? record_child(session, &child, error)
                      : EXIT_RECORDER_FAILED;
    if (child.ended)
        *result = (struct session_result){ session->profile, child.ending };
    child_deinit(&child);
    return failure;
}

static bool record_attached(struct session *session, struct attachment *attachment,
                            struct session_result *result, struct error *error)
{
    const struct record_options *options = session->options;
    struct recorder *recorder = session->recorder;
    if (!open_engine(session, 0, error))
        return error_wrap(error, "cannot attach");
    if (!open_agents(session, error) || !attachment_follow(attachment, &session->engine, error))
        return false;
    int64_t deadline_ns = begin(session, options->pid);
    recorder_start_draining(recorder);
    attachment_start(attachment);
    int64_t since_ns = monotonic_ns();
    struct attached_threads found;
    attachment_list(attachment, &found);
    tracker_take_attached(&recorder->pipeline.tracker, &found,
                          deadline_ns ? MIN(since_ns, deadline_ns) : since_ns);
    vec_free(&found.threads);
    recorder_start(recorder);
    if (!options->duration_ns && !options->is_controlled && console_is_terminal(STDERR_FILENO))
        options->say("recording process %" PRIu32 "; press Ctrl-C to stop", options->pid);
    attachment_wait(attachment, deadline_ns);
    AUTO_PROGRESS struct progress *progress = progress_begin(FINISHING);
    recorder_stop(recorder, 0);
    result->profile = session->profile;
    return pipeline_write(&recorder->pipeline, error);
}

static int record_running(struct session *session, struct session_result *result,
                          struct error *error)
{
    struct attachment *attachment =
        attachment_create(session->options->pid, session->options->is_controlled, error);
    if (!attachment)
        return EXIT_RECORDER_FAILED;
    bool ok = record_attached(session, attachment, result, error);
    attachment_destroy(attachment);
    return ok ? 0 : EXIT_RECORDER_FAILED;
}

int session_run(const struct record_options *options, feature_chooser *add_features,
                struct session_result *result, struct error *error)
{
    *result = (struct session_result){ 0 };
    struct session session = { .options = options, .add_features = add_features };
    session.recorder = recorder_create(options->output, &session.engine, error);
    if (!session.recorder)
        return EXIT_RECORDER_FAILED;
    struct pipeline *pipeline = &session.recorder->pipeline;
    pipeline->with_source_text = options->with_source_text;
    session.recorder->say = options->say;
    session.profile = pipeline->builder.profile;
    describe(session.profile, pipeline->tracker.target, options);
    int failure = options->pid ? record_running(&session, result, error)
                               : record_command(&session, result, error);
    if (result->profile)
        pipeline->builder.profile = NULL;
    recorder_destroy(session.recorder);
    string_vec_free(&session.settings);
    return failure;
}
