// `auger merge`: loads profiles as any view does, and saves their sum.
#include "cli/output_file.h"
#include "cli/view.h"
#include "formats/pprof_write.h"
#include "os/progress.h"

#include <libgen.h>
#include <unistd.h>

static const struct option_spec merge_specs[] = {
    { 1, "output", 'o', "FILE", "where to write; - is the standard output", false },
    { 0 },
};

static const struct option_group merge_options = { "Output", merge_specs };

static void warn_if_among_inputs(const char *output, const struct option_parser *parser)
{
    AUTO_FREE char *copy = xstrdup(output);
    const char *folder = dirname(copy);
    for (size_t i = 0; i < parser->operand_count; i++)
        if (is_same_file(folder, parser->operands[i]) && access(output, F_OK) == 0)
            say("warning: %s is inside %s. Move it out, or reading that folder will count "
                "everything twice.",
                output, parser->operands[i]);
}

static int run_merge(const struct command *command, int argc, char **argv)
{
    CLEANUP(option_parser_deinit) struct option_parser parser;
    option_parser_init(&parser, command, argc, argv);
    struct load_options load = { 0 };
    const char *output = NULL;
    int id;
    while ((id = option_next(&parser)) > 0)
        if (!load_option_apply(&parser, &load))
            output = parser.value;
    if (id != OPTION_END)
        return id == OPTION_HELP ? EXIT_OK : EXIT_USAGE;
    if (!output)
        return command_misused(command, "name the file to write with -o");
    if (!parser.operand_count)
        return command_misused(command, "name the profiles to merge");

    struct error error;
    if (!output_check(output, true, &error))
        return command_failed(&error);
    AUTO_PROFILE struct profile *profile =
        profile_load(parser.operands, parser.operand_count, &load, &error);
    if (!profile)
        return command_failed(&error);
    say_warnings(profile);
    AUTO_VEC buffer file = { 0 };
    struct progress *progress = progress_begin("writing");
    pprof_write(profile, &file);
    progress_end(&progress);
    if (!output_write(output, buffer_bytes(&file), &error))
        return command_failed(&error);
    warn_if_among_inputs(output, &parser);
    return EXIT_OK;
}

const struct command merge_command = {
    .name = "merge",
    .summary = "Add profiles together into one pprof file",
    .usage = "-o FILE [OPTION...] PROFILE...",
    .details =
        "A PROFILE is a file in any known format, a folder of them, or -. The result keeps every\n"
        "frame and label, and has names for its addresses, so it can be read on another machine.",
    .examples = "auger merge -o job.pb.gz run/\n"
                "auger merge -o heap.pb.gz jeprof.out.*.heap",
    .groups = (const struct option_group *const[]){ &merge_options, &load_option_group, NULL },
    .run = run_merge,
};
