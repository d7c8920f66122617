// `auger tree`: its help and options. report/call_tree.c has the view.
#include "cli/view.h"

static const struct option_spec specs[] = {
    { OPTION_INVERTED, "inverted", 'i', NULL, "start from the innermost frames", false },
    { OPTION_DEPTH, "depth", 0, "N", "show at most N levels", false },
    { 0 },
};

static const struct option_group tree_options = { "Options", specs };

static int run_tree(const struct command *command, int argc, char **argv)
{
    AUTO_VIEW struct view view;
    if (!view_parse(&view, command, argc, argv) || !view_load(&view))
        return view.status;
    struct view_request request = view_request(&view);
    struct error error;
    return report_tree(&request, view.inverted, (uint32_t)view.depth, &error)
               ? EXIT_OK
               : command_failed(&error);
}

const struct command tree_command = {
    .name = "tree",
    .summary = "Show the call tree, top-down or bottom-up",
    .usage = "[OPTION...] [PROFILE...]",
    .details = "Only a fork indents: a row without a branch mark continues from the row above.",
    .examples = "auger tree --depth 6\n"
                "auger tree --inverted --lines\n"
                "auger tree --by process",
    .groups = (const struct option_group *const[]){ &tree_options, &format_options, &query_options,
                                                    &base_options, &load_option_group, NULL },
    .run = run_tree,
};
