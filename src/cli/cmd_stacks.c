// `auger stacks`: its help and options. features/stacks reads the process, and report/stacks.c has
// the view.
#include "base/text.h"
#include "cli/view.h"
#include "features/stacks/stacks.h"
#include "report/stacks.h"

enum {
    OPT_PID = FIRST_OWN_OPTION,
    OPT_FORMAT,
    OPT_QUERY_SWITCH
};

static const struct option_spec specs[] = {
    { OPT_PID, "pid", 'p', "PID", "the process to look at, with its descendants", false },
    { OPT_FORMAT, "format", 0, "text|json", "how to print; the default is text", false },
    { OPT_QUERY_SWITCH, "native", 0, NULL, "also show the runtime's own frames", false },
    { 0 },
};

static bool apply_option(struct view *view, const struct option_parser *parser, int64_t *pid)
{
    struct error unused;
    if (parser->spec->id == OPT_PID)
        return option_integer(parser, 1, INT32_MAX, pid);
    if (parser->spec->id == OPT_QUERY_SWITCH)
        return query_set(&view->query, parser->spec->name, NULL, &unused);
    view->format = text_equal(parser->value, "json") ? OUTPUT_JSON : OUTPUT_TEXT;
    if (view->format == OUTPUT_JSON || text_equal(parser->value, "text"))
        return true;
    command_misused(parser->command, "--format takes text or json, not '%s'", parser->value);
    return false;
}

static int run(const struct command *command, int argc, char **argv)
{
    AUTO_VIEW struct view view = VIEW_DEFAULTS;
    CLEANUP(option_parser_deinit) struct option_parser parser;
    option_parser_init(&parser, command, argc, argv);
    int64_t pid = 0;
    int id;
    while ((id = option_next(&parser)) > 0)
        if (!apply_option(&view, &parser, &pid))
            return EXIT_USAGE;
    if (id != OPTION_END)
        return id == OPTION_HELP ? EXIT_OK : EXIT_USAGE;
    if (!pid || parser.operand_count)
        return command_misused(command, "name one running process, as in: auger stacks --pid 4242");
    struct error error;
    view.profile = stacks_take((uint32_t)pid, &error);
    if (!view.profile)
        return command_failed(&error);
    say_warnings(view.profile);
    struct view_request request = view_request(&view);
    return report_stacks(&request, &error) ? EXIT_OK : command_failed(&error);
}

const struct command stacks_command = {
    .name = "stacks",
    .summary = "Show what a running process's threads and tasks are doing now",
    .usage = "--pid PID [OPTION...]",
    .details =
        "Equal stacks are grouped and counted, and deadlocks are named. The process needs no\n"
        "preparation, and on Linux is never stopped.",
    .examples = "auger stacks --pid 4242\n"
                "auger stacks --pid 4242 --format json",
    .groups =
        (const struct option_group *const[]){ &(struct option_group){ "Options", specs }, NULL },
    .run = run,
};
