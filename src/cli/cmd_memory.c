// `auger memory`: its help and options. report/memory.c has the view.
#include "cli/view.h"
#include "runtimes/runtimes.h"

// The first option that has no meaning here, or NULL.
static const char *find_misfit(const struct query *query)
{
    if (query->metric)
        return "--metric";
    if (query->timed)
        return "--time";
    if (query->root_labels.len)
        return "--by";
    return query->sort_by_cum ? "--cum" : NULL;
}

static int run_memory(const struct command *command, int argc, char **argv)
{
    AUTO_VIEW struct view view = VIEW_DEFAULTS;
    view.query.granularity = GRANULARITY_LINES;
    view.query.mine.is_library = runtimes_is_library_file;
    if (!view_parse_onto(&view, command, argc, argv))
        return view.status;
    const char *misfit = find_misfit(&view.query);
    if (misfit)
        return command_misused(command,
                               "%s does not apply here; use it with 'auger top --metric "
                               "inuse_space' or 'growth_space'",
                               misfit);
    if (!view_load(&view))
        return view.status;
    struct view_request request = view_request(&view);
    struct error error;
    return report_memory(&request, &error) ? EXIT_OK : command_failed(&error);
}

const struct command memory_command = {
    .name = "memory",
    .summary = "Show what the memory is made of, and what keeps it",
    .usage = "[OPTION...] [PROFILE...]",
    .details =
        "Every recording has each process's resident memory. Record with --heap for its parts,\n"
        "and for the lines, types and holders that keep it.",
    .examples = "auger memory\n"
                "auger memory --tag rank=3 --format json run/",
    .groups = (const struct option_group *const[]){ &format_options, &query_options,
                                                    &load_option_group, NULL },
    .run = run_memory,
};
