// `auger peek`: its help and options. report/peek.c has the view.
#include "cli/view.h"

static int run_peek(const struct command *command, int argc, char **argv)
{
    AUTO_VIEW struct view view;
    if (!view_parse(&view, command, argc, argv) || !view_take_pattern(&view, command) ||
        !view_load(&view))
        return view.status;
    struct view_request request = view_request(&view);
    struct error error;
    return report_peek(&request, view.pattern, &error) ? EXIT_OK : command_failed(&error);
}

const struct command peek_command = {
    .name = "peek",
    .summary = "Show a function's callers and callees",
    .usage = "[OPTION...] REGEX [PROFILE...]",
    .details = "REGEX matches anywhere in a function's name.",
    .examples = "auger peek solve\n"
                "auger peek --lines '^dgemm'",
    .groups = (const struct option_group *const[]){ &format_options, &query_options, &base_options,
                                                    &load_option_group, NULL },
    .run = run_peek,
};
