// `auger tags`: its help and options. report/tags.c has the view.
#include "cli/view.h"

static int run_tags(const struct command *command, int argc, char **argv)
{
    AUTO_VIEW struct view view;
    if (!view_parse(&view, command, argc, argv) || !view_load(&view))
        return view.status;
    struct view_request request = view_request(&view);
    struct error error;
    return report_tags(&request, &error) ? EXIT_OK : command_failed(&error);
}

const struct command tags_command = {
    .name = "tags",
    .summary = "Total the samples by label, and time the regions",
    .usage = "[OPTION...] [PROFILE...]",
    .details = "--tag and --by take the keys and values that this shows.",
    .examples = "auger tags\n"
                "auger tags --focus solve --format csv",
    .groups = (const struct option_group *const[]){ &format_options, &query_options, &base_options,
                                                    &load_option_group, NULL },
    .run = run_tags,
};
