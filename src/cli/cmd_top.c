// `auger top`: its help and options. report/top.c has the view.
#include "cli/view.h"

static int run_top(const struct command *command, int argc, char **argv)
{
    AUTO_VIEW struct view view;
    if (!view_parse(&view, command, argc, argv) || !view_load(&view))
        return view.status;
    struct view_request request = view_request(&view);
    struct error error;
    return report_top(&request, &error) ? EXIT_OK : command_failed(&error);
}

const struct command top_command = {
    .name = "top",
    .summary = "Rank functions, lines, processes or threads by cost",
    .usage = "[OPTION...] [PROFILE...]",
    .details = "Flat is a function's own cost; cum includes what it calls. A PROFILE is a file, a\n"
               "folder or -, and several are merged. The default is profile.pb.gz.",
    .examples = "auger top\n"
                "auger top --cum --focus solve\n"
                "auger top --lines --metric alloc_space\n"
                "auger top --by process --format csv\n"
                "auger top --cum jeprof.out.*.heap",
    .groups = (const struct option_group *const[]){ &format_options, &query_options, &base_options,
                                                    &load_option_group, NULL },
    .run = run_top,
};
