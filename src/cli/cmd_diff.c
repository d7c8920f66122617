// `auger diff`: compares two profiles, and can fail a CI job when the cost grew.
#include "base/text.h"
#include "cli/view.h"
#include "query/gate.h"
#include "runtimes/runtimes.h"

static const struct option_spec specs[] = {
    { OPTION_RUNS, "runs", 0, NULL, "OLD and NEW are folders of repeated runs; compare the means",
      false },
    { OPTION_NORMALIZE, "normalize", 0, NULL, "scale NEW to the total of OLD", false },
    { OPTION_FAIL_ABOVE, "fail-above", 0, "PERCENT",
      "exit with 1 if the total grew by more, beyond noise", false },
    { 0 },
};

static const struct option_group diff_options = { "Options", specs };

struct runs {
    string_vec paths;
    VEC(struct diff_input) inputs; // owns the profiles
};

static void runs_deinit(struct runs *runs)
{
    vec_for_each (input, &runs->inputs)
        profile_destroy((struct profile *)input->profile);
    vec_free(&runs->inputs);
    string_vec_free(&runs->paths);
}

static bool is_one_rank_of_a_job(const char *path, const struct profile *profile)
{
    const char *ranks = profile_fact(profile, FACT_RANKS);
    return ranks && !text_equal(ranks, "1") && text_starts_with(path_basename(path), "rank-");
}

// Repeated runs have much the same warnings, so each kind is told once for a side.
static void say_new_warnings(const struct diff_input *first, const struct diff_input *run)
{
    vec_for_each (record, &run->profile->attached.findings) {
        bool is_new = record->severity == SEVERITY_WARNING;
        for (const struct diff_input *earlier = first; is_new && earlier < run; earlier++)
            is_new =
                !profile_find_finding(earlier->profile, profile_text(run->profile, record->code));
        AUTO_FREE char *sentence = is_new ? finding_sentence(run->profile, record) : NULL;
        if (sentence && text_starts_with(sentence, run->name))
            say("warning: %s", sentence);
        else if (sentence)
            say("warning: %s: %s", run->name, sentence);
    }
}

static bool load_side(struct view *view, enum diff_side side, struct runs *runs)
{
    const char *operand = view->operands[side];
    size_t first = runs->paths.len;
    struct error error;
    if (!view->runs) {
        vec_push(&runs->paths, xstrdup(operand));
    } else if (!profile_list_runs(operand, &runs->paths, &error)) {
        view->status = command_failed(&error);
        return false;
    }
    for (char **path = runs->paths.items + first; path < runs->paths.items + runs->paths.len;
         path++) {
        struct profile *profile = view_load_quietly(view, path, 1);
        if (!profile)
            return false;
        vec_push(&runs->inputs, (struct diff_input){ profile, side, *path });
        say_new_warnings(&runs->inputs.items[first], &vec_last(&runs->inputs));
        if (runs->paths.len - first > 1 && is_one_rank_of_a_job(*path, profile)) {
            say("%s holds the ranks of one run; for --runs, give a folder of such folders",
                operand);
            view->status = EXIT_FAILED;
            return false;
        }
    }
    return true;
}

static int judge_growth(const struct view *view, const struct diff *diff, struct gate gate,
                        const char *name)
{
    fflush(stdout);
    if (gate.outcome == GATE_UNSOUND)
        vec_for_each (fault, &diff->faults)
            say("--fail-above cannot judge: %s", *fault);
    if (gate.outcome == GATE_NOISE)
        say("%s grew by %.2f%% of the old total, but noise could give %.2f%%; record longer or "
            "more runs to tell",
            name, gate.growth_percent, gate.margin_percent);
    if (gate.outcome == GATE_GREW)
        say("%s grew by %.2f%% of the old total, above the limit of %g%%", name,
            gate.growth_percent, view->fail_above);
    return gate.outcome >= GATE_GREW ? EXIT_FAILED : EXIT_OK;
}

static int compare(struct view *view, const struct runs *runs)
{
    struct error error;
    struct diff_options options = { view->normalize, runtimes_drop_counters, view->query.grouped };
    AUTO_DIFF struct diff *diff =
        diff_compute_runs(runs->inputs.items, runs->inputs.len, &view->query, options, &error);
    if (!diff) {
        say("cannot compare %s with %s: %s", view->operands[0], view->operands[1], error.message);
        return EXIT_FAILED;
    }
    // Before the report, which drops rows.
    struct gate gate = gate_judge(diff, view->fail_above, view->normalize, view->query.sort_by_cum);
    struct view_request request = view_request(view);
    report_diff(&request, diff);
    const char *name = gate.frame ? diff->both->frames.items[gate.frame].name : "the total";
    return view->fail_above < 0 ? EXIT_OK : judge_growth(view, diff, gate, name);
}

static int run_diff(const struct command *command, int argc, char **argv)
{
    AUTO_VIEW struct view view;
    if (!view_parse(&view, command, argc, argv))
        return view.status;
    view_take_program(&view);
    if (view.operand_count != 2)
        return command_misused(command, "give two profiles or folders, the old and the new");
    CLEANUP(runs_deinit) struct runs runs = { 0 };
    if (!load_side(&view, DIFF_OLD, &runs) || !load_side(&view, DIFF_NEW, &runs))
        return view.status;
    if (view.runs && runs.inputs.len == 2)
        return command_misused(command, "--runs needs a folder of two or more runs, as OLD or NEW");
    return compare(&view, &runs);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Rank what changed between two profiles",
    .usage = "[OPTION...] OLD NEW",
    .details =
        "Functions match although folders, file names, line numbers and JIT numbering differ.\n"
        "A change within its margin of error is marked as noise.",
    .examples = "auger diff before.pb.gz after.pb.gz\n"
                "auger diff --runs --focus solve --fail-above 5 main/ branch/",
    .groups = (const struct option_group *const[]){ &diff_options, &format_options, &query_options,
                                                    &load_option_group, NULL },
    .run = run_diff,
};
