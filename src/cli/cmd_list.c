// `auger list`: its help and options. report/annotated_source.c has the view.
#include "cli/view.h"

static int run_list(const struct command *command, int argc, char **argv)
{
    return view_run_listing(command, argc, argv, false);
}

const struct command list_command = {
    .name = "list",
    .summary = "Show functions' source with the cost of each line",
    .usage = "[OPTION...] REGEX [PROFILE...]",
    .details = "REGEX matches anywhere in a function's name.",
    .examples = "auger list solve\n"
                "auger list --metric alloc_space --source-path ~/src assemble",
    .groups =
        (const struct option_group *const[]){ &source_options, &format_options, &query_options,
                                              &base_options, &load_option_group, NULL },
    .run = run_list,
};
