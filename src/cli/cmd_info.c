// `auger info`: its help and options. report/info.c has the view.
#include "cli/view.h"
#include "report/summary.h"

static int run_info(const struct command *command, int argc, char **argv)
{
    AUTO_VIEW struct view view;
    if (!view_parse(&view, command, argc, argv))
        return view.status;
    struct error error;
    view.profile = profile_load(view.operands, view.operand_count, &view.load, &error);
    if (!view.profile)
        return command_failed(&error);
    if (view.format == OUTPUT_TEXT) {
        report_info(view.profile, stdout);
    } else {
        say_warnings(view.profile);
        report_info_data(view.profile, view.format, stdout);
    }
    return EXIT_OK;
}

const struct command info_command = {
    .name = "info",
    .summary = "Describe a profile: what ran, its totals, and how far to trust it",
    .usage = "[OPTION...] [PROFILE...]",
    .examples = "auger info\n"
                "auger info --format json run/",
    .groups = (const struct option_group *const[]){ &format_options, &load_option_group, NULL },
    .run = run_info,
};
