// `auger disasm`: its help and options. report/annotated_code.c has the view.
#include "cli/view.h"

static int run_disasm(const struct command *command, int argc, char **argv)
{
    return view_run_listing(command, argc, argv, true);
}

const struct command disasm_command = {
    .name = "disasm",
    .summary = "Show functions' instructions with the cost of each",
    .usage = "[OPTION...] REGEX [PROFILE...]",
    .details = "The code comes from the profile, else from the binary on disk.",
    .examples = "auger disasm '^solve!$'\n"
                "auger disasm --binary ./app kernel cpu.prof",
    .groups =
        (const struct option_group *const[]){ &source_options, &format_options, &query_options,
                                              &base_options, &load_option_group, NULL },
    .run = run_disasm,
};
