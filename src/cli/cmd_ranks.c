// `auger ranks`: its help and options. report/balance.c has the view.
#include "cli/view.h"

static int run_ranks(const struct command *command, int argc, char **argv)
{
    AUTO_VIEW struct view view;
    if (!view_parse(&view, command, argc, argv) || !view_load(&view))
        return view.status;
    struct view_request request = view_request(&view);
    struct error error;
    return report_ranks(&request, &error) ? EXIT_OK : command_failed(&error);
}

const struct command ranks_command = {
    .name = "ranks",
    .summary = "Show the imbalance between ranks, processes or threads",
    .usage = "[OPTION...] [PROFILE...]",
    .details = "Without --by it compares ranks, else processes, else threads.",
    .examples = "auger ranks run/\n"
                "auger ranks --by thread --cum",
    .groups = (const struct option_group *const[]){ &format_options, &query_options,
                                                    &load_option_group, NULL },
    .run = run_ranks,
};
