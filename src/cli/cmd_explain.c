// `auger explain`: its options, and its use as a gate. src/findings has the rules.
#include "base/shell.h"
#include "base/text.h"
#include "cli/view.h"

#include "report/explanation.h"
#include "runtimes/runtimes.h"
#include "symbols/disassembly.h"

enum {
    OPTION_FAIL_ON = FIRST_OWN_OPTION,
    USUAL_FINDINGS = 8,
};

static const struct option_spec specs[] = {
    { OPTION_FORMAT, "format", 0, "text|json", "how to print; the default is text", false },
    { OPTION_FAIL_ON, "fail-on", 0, "CODE,...", "exit with 1 if one of these is found", false },
    { FIRST_QUERY_OPTION, "limit", 'n', "N", "show at most N findings; 0 for all", false },
    { 0 },
};

static const struct option_spec filter_specs[] = {
    { FIRST_QUERY_OPTION, "mine", 0, "PATH,...", "which code is yours", true },
    { FIRST_QUERY_OPTION, "focus", 0, "REGEX", "judge only stacks with a matching frame", false },
    { FIRST_QUERY_OPTION, "ignore", 0, "REGEX", "leave out stacks with a matching frame", false },
    { FIRST_QUERY_OPTION, "tag", 0, "KEY=VALUE", "judge only samples with that label", false },
    { FIRST_QUERY_OPTION, "tag-ignore", 0, "KEY=VALUE", "leave out samples with that label",
      false },
    { FIRST_QUERY_OPTION, "time", 0, "FROM:TO", "judge only that part of the run, in seconds",
      false },
    { FIRST_QUERY_OPTION, "no-spawners", 0, NULL, "end each stack at its own task or thread",
      false },
    { FIRST_QUERY_OPTION, "signatures", 0, NULL, "judge each specialization of a method apart",
      false },
    { 0 },
};

static const struct option_group explain_options = { "Options", specs };
static const struct option_group filter_options = { "Filters", filter_specs };

struct request {
    struct view view;
    VEC(const char *) fatal_codes;
    buffer filters, files; // as in struct explain_options
};

static void request_deinit(struct request *request)
{
    view_deinit(&request->view);
    vec_free(&request->fatal_codes);
    vec_free(&request->filters);
    vec_free(&request->files);
}

static bool add_fatal_codes(struct request *request, const struct option_parser *parser)
{
    AUTO_FREE char *list = xstrdup(parser->value);
    char *rest = list;
    for (const char *word; (word = strsep(&rest, ","));) {
        AUTO_VEC buffer known = { 0 };
        const char *code;
        for (size_t i = 0; (code = explain_code(i)) && !text_equal(code, word); i++)
            buffer_printf(&known, "%s%s", i ? ", " : "", code);
        if (!code) {
            command_misused(parser->command,
                            "--fail-on has the unknown code '%.100s'; the codes are %s", word,
                            buffer_text(&known));
            return false;
        }
        vec_push(&request->fatal_codes, code);
    }
    return true;
}

// The command that shows a finding's evidence needs the same filters.
static void keep_filter(struct request *request, const struct option_parser *parser)
{
    const char *value = parser->value;
    AUTO_FREE char *word = xasprintf("--%s%s%s", parser->spec->name, value ? "=" : "", value ?: "");
    if (parser->spec->id >= FIRST_QUERY_OPTION && !text_equal(parser->spec->name, "limit"))
        shell_add_word(&request->filters, word);
}

static bool parse(struct request *request, const struct command *command, int argc, char **argv)
{
    struct view *view = &request->view;
    CLEANUP(option_parser_deinit) struct option_parser parser;
    option_parser_init(&parser, command, argc, argv);
    int id;
    while ((id = option_next(&parser)) > 0) {
        if (id == OPTION_FORMAT && !text_equal(parser.value, "text") &&
            !text_equal(parser.value, "json")) {
            command_misused(command, "--format takes text or json, not '%s'", parser.value);
            return false;
        }
        if (!(id == OPTION_FAIL_ON ? add_fatal_codes(request, &parser)
                                   : view_apply_option(view, &parser)))
            return false;
        keep_filter(request, &parser);
    }
    view->status = id == OPTION_BAD ? EXIT_USAGE : EXIT_OK;
    view->operands = parser.operands;
    view->operand_count = parser.operand_count;
    for (size_t i = 0; id == OPTION_END && i < parser.operand_count; i++)
        shell_add_word(&request->files, parser.operands[i]);
    return id == OPTION_END;
}

// A gate must not pass for want of anything to judge.
static int judge(const struct request *request, const struct explanation *explanation)
{
    const char *status = profile_failure(request->view.profile);
    size_t found = 0, unchecked = 0;
    vec_for_each (code, &request->fatal_codes) {
        vec_for_each (finding, &explanation->findings)
            if (text_equal(finding->code, *code) && !found++)
                say("found %s, which --fail-on forbids", *code);
        vec_for_each (rule, &explanation->unchecked)
            if (text_equal(rule->code, *code) && ++unchecked)
                say("--fail-on cannot check for %s: %s", *code, rule->remedy);
    }
    bool is_cut_off = profile_is_unfinished(request->view.profile);
    bool has_crashed = is_cut_off || status;
    if (explanation->is_empty)
        say("--fail-on has nothing to judge: the profile is empty, or no sample passes the "
            "filters");
    else if (is_cut_off && !found)
        say("--fail-on cannot trust this recording: it was cut off, or still goes on");
    else if (has_crashed && !found)
        say("--fail-on cannot trust this run: the program's exit status was %.100s", status);
    return found || unchecked == request->fatal_codes.len || explanation->is_empty || has_crashed
               ? EXIT_FAILED
               : EXIT_OK;
}

static void print(struct request *request, const struct explanation *explanation)
{
    struct view *view = &request->view;
    struct view_request shown = view_request(view);
    size_t limit = view_limit(&shown, USUAL_FINDINGS);
    if (view->format == OUTPUT_JSON) {
        json_t *object = explanation_json(explanation, limit);
        json_dumpf(object, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        json_decref(object);
        putchar('\n');
        return;
    }
    struct source_options where = { .paths = (const char *const *)view->source_paths.items,
                                    .path_count = view->source_paths.len,
                                    .libraries = &runtimes_library_sources };
    struct source_finder *sources = source_finder_create(view->profile, &where);
    print_explanation(&shown.terminal, explanation, limit, sources);
    source_finder_destroy(sources);
}

static int run_explain(const struct command *command, int argc, char **argv)
{
    CLEANUP(request_deinit) struct request request = { .view = VIEW_DEFAULTS };
    struct view *view = &request.view;
    if (!parse(&request, command, argc, argv) || !view_load(view))
        return view->status;
    CLEANUP(string_vec_free)
    string_vec folders = disassembler_folders(view->load.binary, view->load.symbol_path);
    struct explain_options options = { buffer_text(&request.filters), buffer_text(&request.files),
                                       (const char *const *)folders.items, folders.len };
    struct error error;
    AUTO_EXPLANATION struct explanation explanation;
    if (!explain(&explanation, view->profile, &view->query, &options, &error))
        return command_failed(&error);
    print(&request, &explanation);
    fflush(stdout);
    return request.fatal_codes.len ? judge(&request, &explanation) : EXIT_OK;
}

const struct command explain_command = {
    .name = "explain",
    .summary = "Say what is slow, where in your code, and what to try",
    .usage = "[OPTION...] [PROFILE...]",
    .details =
        "The codes are dynamic-dispatch, compilation, garbage, leak, lock-contention,\n"
        "gc-stall, deadlock, bottleneck-stage, serial-section, imbalance, oversubscription,\n"
        "communication, page-faults, system-calls and scalar-loop.",
    .examples = "auger explain\n"
                "auger explain --focus solve --fail-on dynamic-dispatch,garbage",
    .groups = (const struct option_group *const[]){ &explain_options, &filter_options,
                                                    &source_options, &load_option_group, NULL },
    .run = run_explain,
};
