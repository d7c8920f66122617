// `auger diff`: compares two profiles, and can fail a CI job when the cost grew.
#include "cli/view.h"
#include "runtimes/runtimes.h"

static const struct option_spec specs[] = {
    { OPTION_NORMALIZE, "normalize", 0, NULL, "scale NEW to the total of OLD", false },
    { OPTION_FAIL_ABOVE, "fail-above", 0, "PERCENT", "exit with 1 if the total grew by more",
      false },
    { 0 },
};

static const struct option_group diff_options = { "Options", specs };

// Normalizing makes the totals equal, so then the row that grew most is judged.
static int judge_growth(const struct view *view, const struct diff *diff)
{
    const char *name = "the total";
    int64_t growth = diff_change(diff->selected), old = diff->selected[DIFF_OLD];
    for (size_t i = 0; view->normalize && i < diff->rows.len; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        int64_t change = diff_change(view->query.sort_by_cum ? row->cum : row->flat);
        if (change > growth) {
            growth = change;
            name = diff->both->frames.items[row->frame].name;
        }
    }
    if (view->fail_above < 0 || growth <= 0 ||
        (old && value_percent(growth, old) <= view->fail_above))
        return EXIT_OK;
    fflush(stdout);
    if (old)
        say("%s grew by %.2f%% of the old total, above the limit of %g%%", name,
            value_percent(growth, old), view->fail_above);
    else
        say("%s grew from nothing, above the limit of %g%%", name, view->fail_above);
    return EXIT_FAILED;
}

static int run_diff(const struct command *command, int argc, char **argv)
{
    AUTO_VIEW struct view view;
    if (!view_parse(&view, command, argc, argv))
        return view.status;
    view_take_program(&view);
    if (view.operand_count != 2)
        return command_misused(command, "give two profiles or folders, the old and the new");
    AUTO_PROFILE struct profile *old = view_load_operands(&view, view.operands, 1);
    view.profile = old ? view_load_operands(&view, view.operands + 1, 1) : NULL;
    if (!view.profile)
        return view.status;
    struct error error;
    AUTO_DIFF struct diff *diff =
        diff_compute(old, view.profile, &view.query,
                     (struct diff_options){ view.normalize, runtimes_drop_counters }, &error);
    if (!diff) {
        say("cannot compare %s with %s: %s", view.operands[0], view.operands[1], error.message);
        return EXIT_FAILED;
    }
    struct view_request request = view_request(&view);
    report_diff(&request, diff);
    return judge_growth(&view, diff);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Rank what changed between two profiles",
    .usage = "[OPTION...] OLD NEW",
    .details = "Functions match although folders, line numbers and JIT numbering differ.",
    .examples = "auger diff before.pb.gz after.pb.gz\n"
                "auger diff --focus solve --fail-above 5 main.pb.gz branch.pb.gz",
    .groups = (const struct option_group *const[]){ &diff_options, &format_options, &query_options,
                                                    &load_option_group, NULL },
    .run = run_diff,
};
