// `auger record`: its options, and what it says once the recording is written.
#include "base/fatal.h"
#include "capture/child.h"
#include "capture/counters.h"
#include "cli/locales.h"
#include "cli/options.h"
#include "cli/serve.h"
#include "features/features.h"
#include "features/heap/heap.h"
#include "os/clock.h"
#include "os/file.h"
#include "record/output_name.h"
#include "record/session.h"
#include "report/summary.h"

#include <errno.h>

enum {
    OPT_OUTPUT = 1,
    OPT_RATE,
    OPT_WALL,
    OPT_HEAP,
    OPT_EVENT,
    OPT_PAUSED,
    OPT_PID,
    OPT_CONTROLLED,
    OPT_DURATION,
    OPT_ENGINE,
    OPT_OUTSIDE_ONLY,
    OPT_SPAWNERS,
    OPT_LOCALES,
    OPT_ONE_OF_LOCALES,
    OPT_NO_SOURCES,
    OPT_WEB,
    OPT_QUIET
};

static const struct option_spec specs[] = {
    { OPT_OUTPUT, "output", 'o', "FILE|DIR/",
      "where to write (default profile.pb.gz); %r is the rank, %h the host, %p the pid", false },
    { OPT_RATE, "rate", 0, "HZ", "samples per second of CPU time, up to 20000 (default 1000)",
      false },
    { OPT_WALL, "wall", 0, NULL, "also measure where threads wait", false },
    { OPT_HEAP, "heap", 0, "BYTES",
      "also sample allocations, once in BYTES (default 524288; 1 takes all)", true },
    { OPT_EVENT, "event", 0, "NAME,...",
      "also sample on perf's events, such as cycles or page-faults; NAME:period=N sets how often",
      false },
    { OPT_PAUSED, "paused", 0, NULL,
      "record nothing until the program calls auger_resume or __itt_resume", false },
    { OPT_PID, "pid", 'p', "PID", "record a running process and its descendants, until Ctrl-C",
      false },
    { OPT_CONTROLLED, "controlled", 0, NULL, NULL, false },
    { OPT_DURATION, "duration", 0, "SECONDS", "stop recording after this long; the command runs on",
      false },
    { OPT_ENGINE, "engine", 0, engine_choices,
      "how to sample; auto takes the timer where perf events are denied", false },
    { OPT_OUTSIDE_ONLY, "outside-only", 0, NULL,
      "load nothing into the program; no regions, --heap, --paused or timer engine", false },
    { OPT_SPAWNERS, "spawners", 0, NULL,
      "find the spawners of Julia's tasks even if the command does not mention julia", false },
    { OPT_LOCALES, "locales", 0, NULL,
      "the command launches a Chapel program: record each of its locales", false },
    { OPT_ONE_OF_LOCALES, "one-of-locales", 0, "COUNT", NULL, false },
    { OPT_NO_SOURCES, "no-sources", 0, NULL, "leave source text out of the profile", false },
    { OPT_WEB, "web", 0, NULL, "show the profile in the browser as it grows, until Ctrl-C", false },
    { OPT_QUIET, "quiet", 'q', NULL, "print no summary", false },
    { 0 },
};

struct request {
    struct record_options options;
    bool quiet, web;
    bool launches_locales, is_locale;
    string_vec events;
    struct output_name name;
};

static bool read_engine(const struct option_parser *parser, const struct engine_type **engine)
{
    if (engine_type_find(parser->value, engine))
        return true;
    AUTO_VEC buffer names = { 0 };
    for (const struct engine_type *const *type = engine_types; *type; type++)
        buffer_printf(&names, "%s%s", type[1] ? ", " : " or ", (*type)->name);
    command_misused(parser->command, "--engine takes auto%s, not '%s'", buffer_text(&names),
                    parser->value);
    return false;
}

static bool read_events(const struct option_parser *parser, string_vec *events)
{
    AUTO_FREE char *list = xstrdup(parser->value);
    for (char *rest = list, *name; (name = strsep(&rest, ","));) {
        if (!*name) {
            command_misused(parser->command, "--event takes names between commas, not '%s'",
                            parser->value);
            return false;
        }
        vec_push(events, xstrdup(name));
    }
    return true;
}

static bool apply_option(struct request *request, const struct option_parser *parser, int id)
{
    struct record_options *options = &request->options;
    double seconds;
    int64_t pid, locales;
    switch (id) {
    case OPT_OUTPUT:
        options->output = parser->value;
        return true;
    case OPT_RATE:
        return option_integer(parser, 1, 20000, &options->rate_hz);
    case OPT_WALL:
        options->with_wall = true;
        return true;
    case OPT_HEAP:
        options->heap_interval = HEAP_DEFAULT_INTERVAL;
        return !parser->value ||
               option_integer(parser, 1, INT64_C(1) << 40, &options->heap_interval);
    case OPT_EVENT:
        return read_events(parser, &request->events);
    case OPT_PAUSED:
        options->starts_paused = true;
        return true;
    case OPT_PID:
        if (!option_integer(parser, 1, INT32_MAX, &pid))
            return false;
        options->pid = (uint32_t)pid;
        return true;
    case OPT_CONTROLLED:
        options->is_controlled = true;
        return true;
    case OPT_DURATION:
        if (!option_number(parser, 0.001, 1e8, &seconds))
            return false;
        options->duration_ns = (int64_t)(seconds * (double)NS_PER_S);
        return true;
    case OPT_ENGINE:
        return read_engine(parser, &options->engine);
    case OPT_SPAWNERS:
        options->wants_spawners = true;
        return true;
    case OPT_OUTSIDE_ONLY:
        options->outside_only = true;
        return true;
    case OPT_LOCALES:
        request->launches_locales = true;
        return true;
    case OPT_ONE_OF_LOCALES:
        if (!option_integer(parser, 0, INT32_MAX, &locales))
            return false;
        request->is_locale = request->quiet = true;
        options->job.size = options->job.size ?: (uint32_t)locales;
        return true;
    case OPT_NO_SOURCES:
        options->with_source_text = false;
        return true;
    case OPT_WEB:
        request->web = true;
        return true;
    case OPT_QUIET:
        request->quiet = true;
        return true;
    default:
        return false;
    }
}

static void say_what_was_written(const struct request *request)
{
    const struct output_name *name = &request->name;
    if (request->options.job.is_shared)
        say("that was rank 0, in %s; see every rank with 'auger ranks %s' or 'auger web %s'",
            name->file, name->whole_job, name->whole_job);
    else if (strcmp(name->file, DEFAULT_PROFILE_PATH) == 0)
        say("wrote %s; see it with 'auger web' or 'auger top'", name->file);
    else
        say("wrote %s; see it with 'auger web %s' or 'auger top %s'", name->file, name->file,
            name->file);
}

static int record(const struct request *request)
{
    bool web = request->web && request->options.job.rank == 0;
    AUTO_CLOSE int server = web ? serve_in_background(request->name.whole_job) : -1;
    if (web && server < 0)
        return EXIT_RECORDER_FAILED;
    struct session_result result;
    struct error error;
    int failure = session_run(&request->options, features_add, &result, &error);
    if (result.profile && !request->quiet)
        report_recording_summary(result.profile, stderr);
    if (failure)
        say("%s", error.message);
    else if (!request->quiet)
        say_what_was_written(request);
    if (request->is_locale && !request->options.job.has_rank && result.profile && !failure)
        locales_rename(request->name.file, result.profile);
    profile_destroy(result.profile);
    // After a shutdown, nobody waits to see a page.
    if (web && !failure && !result.ending.was_shut_down)
        serve_until_interrupted();
    return failure ? failure : exit_like(result.ending);
}

// The first option that works from inside the program, or NULL.
static const char *option_needing_agent(const struct record_options *options)
{
    if (options->heap_interval)
        return "--heap";
    if (options->wants_spawners)
        return "--spawners";
    // Only the program can end the pause.
    if (options->starts_paused)
        return "--paused";
    return options->engine && options->engine->needs_agent ? "this --engine" : NULL;
}

static bool misused(const struct command *command, const struct request *request, bool has_command)
{
    const struct record_options *options = &request->options;
    if (!options->pid && !has_command)
        command_misused(command,
                        "name the command to record, as in: auger record -- julia script.jl");
    else if (options->pid && has_command)
        command_misused(command, "give either a command or --pid, not both");
    else if (system_without_agent && option_needing_agent(options))
        command_misused(command, "%s is not ported to %s; drop it, or record on Linux",
                        option_needing_agent(options), system_without_agent);
    else if (options->outside_only && option_needing_agent(options))
        command_misused(command,
                        "%s needs Auger's agent in the program, and --outside-only keeps that out; "
                        "drop one of the two",
                        option_needing_agent(options));
    else if (options->pid && options->wants_spawners)
        command_misused(command, "--spawners loads a library as Julia starts, so it cannot go with "
                                 "--pid; start the program under auger record");
    else if (options->pid && options->engine && !options->engine->can_attach)
        command_misused(
            command,
            "the %s engine cannot attach to a process; start it under auger record instead",
            options->engine->name);
    else if (request->events.len && options->engine && options->engine->needs_agent)
        command_misused(command, "the %s engine cannot sample on --event; drop one of the two",
                        options->engine->name);
    // A program that controls the recorder can load the agent by itself.
    else if (options->pid && options->heap_interval && !options->is_controlled)
        command_misused(
            command,
            "--heap cannot be added to a running process; start it under auger record --heap");
    else
        return false;
    return true;
}

// Becomes the launcher, unless that keeps its locales as its descendants. Then it sets `*output`.
static bool launch_locales(const struct request *request, const string_vec *passed_on,
                           char **output, struct error *error)
{
    char *const *command = request->options.command;
    if (system_without_agent)
        return error_set(error, "--locales is not ported to %s; drop it, or record on Linux",
                         system_without_agent);
    if (!command || request->web)
        return error_set(error, "--locales cannot go with %s", command ? "--web" : "--pid");
    enum locale_launcher launcher = locale_launcher_of(command[0]);
    if (launcher == LAUNCHER_NONE)
        return error_set(error,
                         "%s" CHAPEL_REAL_SUFFIX
                         " is missing, so %s is no Chapel launcher; drop --locales",
                         command[0], command[0]);
    if (launcher == LAUNCHER_LOCAL && !request->quiet)
        say("this launcher takes no wrapper, so only the locales on this host are recorded, in one "
            "file");
    if (launcher == LAUNCHER_LOCAL && !request->options.output)
        return true;
    AUTO_FREE char *folder = locales_folder(request->options.output, error);
    if (!folder)
        return false;
    if (launcher == LAUNCHER_LOCAL) {
        *output = xasprintf("%slocales.pb.gz", folder);
        return true;
    }
    if (!locales_set_wrapper(command, folder, passed_on, error))
        return false;
    if (!request->quiet)
        say("each locale writes to %s; see them with 'auger ranks %s' or 'auger web %s'", folder,
            folder, folder);
    execvp(command[0], command);
    return error_set(error, "cannot run %s: %s", command[0], strerror(errno));
}

// A launcher's own machine may lack the counters of its locales, so this follows launch_locales.
static bool choose_counters(struct request *request, struct error *error)
{
    if (request->events.len)
        request->options.counters =
            counters_choose(&request->events, request->options.rate_hz, error);
    return !request->events.len || request->options.counters;
}

static void request_deinit(struct request *request)
{
    counters_destroy(request->options.counters);
    string_vec_free(&request->events);
}

static int run(const struct command *command, int argc, char **argv)
{
    fatal_set_exit_code(EXIT_RECORDER_FAILED);
    CLEANUP(request_deinit)
    struct request request = { .options = { .job = job_place_of_self(),
                                            .rate_hz = 1000,
                                            .with_source_text = true,
                                            .say = say } };
    CLEANUP(option_parser_deinit) struct option_parser parser;
    option_parser_init(&parser, command, argc, argv);
    int id;
    CLEANUP(string_vec_free) string_vec passed_on = { 0 }; // to each locale's recorder
    while ((id = option_next(&parser)) > 0) {
        if (!apply_option(&request, &parser, id))
            return EXIT_RECORDER_FAILED;
        if (id != OPT_OUTPUT && id != OPT_LOCALES)
            vec_push(&passed_on, xasprintf("--%s%s%s", parser.spec->name, parser.value ? "=" : "",
                                           parser.value ?: ""));
    }
    // Exit code 2 could be the command's own.
    if (id != OPTION_END)
        return id == OPTION_HELP ? EXIT_OK : EXIT_RECORDER_FAILED;
    if (misused(command, &request, parser.operand_count))
        return EXIT_RECORDER_FAILED;
    request.options.outside_only |= system_without_agent != NULL;
    request.options.command = request.options.pid ? NULL : parser.operands;
    request.quiet |= request.options.job.rank != 0;
    struct error error;
    if (!request.launches_locales && request.options.command && !request.quiet &&
        locale_launcher_of(request.options.command[0]) == LAUNCHER_WRAPPING)
        say("%s only launches a Chapel program; --locales records that on every host",
            request.options.command[0]);
    AUTO_FREE char *output = NULL;
    if ((request.launches_locales && !launch_locales(&request, &passed_on, &output, &error)) ||
        !choose_counters(&request, &error) ||
        !output_name_init(&request.name, output ?: request.options.output, request.options.job,
                          &error)) {
        say("%s", error.message);
        return EXIT_RECORDER_FAILED;
    }
    request.options.output = request.name.file;
    int status = record(&request);
    output_name_deinit(&request.name);
    return status;
}

const struct command record_command = {
    .name = "record",
    .summary = "Record a program, with all of its threads and processes",
    .usage = "[OPTION...] (-- COMMAND... | --pid PID)",
    .details =
        "The command keeps its input, output and exit status. Auger's own failures exit 125;\n"
        "126 means that the command cannot run, and 127 that it was not found.",
    .examples = "auger record -- julia script.jl\n"
                "auger record --pid 4242 --duration 10\n"
                "auger record --event cycles,instructions,cache-misses -- ./app\n"
                "mpirun -n 64 auger record -o run/ -- ./app\n"
                "auger record --rate 10000 -o build.pb.gz -- make -j8",
    .groups =
        (const struct option_group *const[]){ &(struct option_group){ "Options", specs }, NULL },
    .options_end_at_operand = true,
    .run = run,
};
