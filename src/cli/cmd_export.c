// `auger export`: chooses the format and the output file. The writers are in src/export.
#include "base/text.h"
#include "cli/output_file.h"
#include "cli/page_state.h"
#include "cli/unheeded.h"
#include "cli/view.h"
#include "os/path.h"
#include "os/progress.h"
#include "web/html_export.h"

enum {
    EXPORT_FORMAT = FIRST_OWN_OPTION,
    EXPORT_OUTPUT,
    EXPORT_NAMED_FORMAT // pprof's and jeprof's spellings
};

static const struct option_spec export_specs[] = {
    { EXPORT_FORMAT, "format", 0, "FORMAT",
      "one of those above; the default follows from the file's name", false },
    { EXPORT_OUTPUT, "output", 'o', "FILE", "where to write; the default is the standard output",
      false },
    { .id = EXPORT_NAMED_FORMAT, .name = "proto" },
    { .id = EXPORT_NAMED_FORMAT, .name = "collapsed" },
    { .id = EXPORT_NAMED_FORMAT, .name = "callgrind" },
    { .id = EXPORT_NAMED_FORMAT, .name = "dot" },
    { 0 },
};

static const struct option_group export_options = { "Output", export_specs };

struct export_request {
    const struct export_format *format;
    const char *output;
    struct view view;
    parameter_vec filters; // the same as in `view`, for the page
};

static void request_deinit(struct export_request *request)
{
    view_deinit(&request->view);
    vec_free(&request->filters);
}

static int ask_for_format(const struct command *command, const char *wrong)
{
    AUTO_VEC buffer names = { 0 };
    for (const struct export_format *format = export_formats; format->name; format++)
        buffer_printf(&names, "%s%s", names.len ? ", " : "", format->name);
    buffer_printf(&names, " or %s", html_format.name);
    return wrong
               ? command_misused(command, "--format takes %s, not '%s'", buffer_text(&names), wrong)
               : command_misused(command, "choose a --format: %s", buffer_text(&names));
}

static bool apply_option(const struct option_parser *parser, struct export_request *request)
{
    switch (parser->spec->id) {
    case EXPORT_FORMAT:
    case EXPORT_NAMED_FORMAT:
        request->format = export_format_named(parser->value ? parser->value : parser->spec->name);
        if (parser->value && text_equal(parser->value, html_format.name))
            request->format = &html_format;
        if (!request->format)
            ask_for_format(parser->command, parser->value);
        return request->format;
    case EXPORT_OUTPUT:
        request->output = parser->value;
        return true;
    default:
        page_state_add(&request->filters, parser->spec->name, parser->value);
        return view_apply_option(&request->view, parser);
    }
}

static void say_note(const char *sentence)
{
    say("%s", sentence);
}

static bool check_output(const struct export_request *request, struct error *error)
{
    const struct view *view = &request->view;
    bool is_input = request->output && view->base && is_same_file(request->output, view->base);
    CLEANUP(string_vec_free) string_vec inputs = { 0 };
    for (size_t i = 0; request->output && i < MAX(view->operand_count, 1); i++)
        path_add_operand(view->operand_count ? view->operands[i] : DEFAULT_PROFILE_PATH, &inputs);
    vec_for_each (input, &inputs)
        is_input |= is_same_file(request->output, *input);
    if (is_input)
        return error_set(error, "%s is the profile being exported; write to another file",
                         request->output);
    return output_check(request->output, request->format->is_binary, error);
}

// The page compares with a base, where the other formats subtract it.
static bool write_page(struct export_request *request, const struct profile *base, buffer *out,
                       struct error *error)
{
    const struct view *view = &request->view;
    const char *path = view->operand_count ? view->operands[0] : DEFAULT_PROFILE_PATH;
    AUTO_FREE char *title = base ? xasprintf("%s → %s", view->base, path) : xstrdup("Profile");
    CLEANUP(workspace_clear)
    struct workspace workspace = {
        .profile = view->profile, .base = base, .title = title, .is_for_export = true
    };
    const struct web_view *shown = workspace_view(&workspace, &request->filters, error);
    if (!shown)
        return false;
    vec_for_each (note, &shown->selection->notes)
        say_note(*note);
    return html_export_workspace(&workspace, &request->filters, out, error);
}

static int export(struct export_request *request)
{
    struct view *view = &request->view;
    struct error error;
    if (!check_output(request, &error))
        return command_failed(&error);
    bool is_page = request->format == &html_format, compares = is_page && view->base;
    if (compares) {
        view_take_program(view);
        view->profile = view_load_operands(view, view->operands, view->operand_count);
    }
    AUTO_PROFILE struct profile *base =
        view->profile ? view_load_operands(view, (char *const *)&view->base, 1) : NULL;
    if (compares ? !base : !view_load(view))
        return view->status;
    AUTO_VEC buffer file = { 0 };
    struct progress *progress = progress_begin("writing");
    bool converted = is_page ? write_page(request, base, &file, &error)
                             : export_write(request->format, view->profile, &view->query, say_note,
                                            &file, &error);
    progress_end(&progress);
    return converted && output_write(request->output, buffer_bytes(&file), &error)
               ? EXIT_OK
               : command_failed(&error);
}

static int run_export(const struct command *command, int argc, char **argv)
{
    CLEANUP(option_parser_deinit) struct option_parser parser;
    option_parser_init(&parser, command, argc, argv);
    CLEANUP(request_deinit) struct export_request request = { .view = VIEW_DEFAULTS };
    int id;
    while ((id = option_next(&parser)) > 0)
        if (!apply_option(&parser, &request))
            return EXIT_USAGE;
    if (id != OPTION_END)
        return id == OPTION_HELP ? EXIT_OK : EXIT_USAGE;
    if (!request.format && request.output)
        request.format = text_ends_with(request.output, html_format.extensions[0])
                             ? &html_format
                             : export_format_of_path(request.output);
    if (!request.format)
        return ask_for_format(command, NULL);
    if (!check_heeded(command, request.format->name, &request.view.query))
        return EXIT_USAGE;
    request.view.operands = parser.operands;
    request.view.operand_count = parser.operand_count;
    return export(&request);
}

const struct command export_command = {
    .name = "export",
    .summary = "Write a filtered profile for another tool, or as a picture",
    .usage = "--format FORMAT [-o FILE] [OPTION...] [PROFILE...]",
    .details = "Formats:\n"
               "  pprof       every metric, for go tool pprof, PProf.jl and Auger itself\n"
               "  folded      one stack a line, for flame graph scripts\n"
               "  speedscope  JSON for speedscope\n"
               "  callgrind   for KCachegrind and callgrind_annotate\n"
               "  dot         the call graph, for Graphviz\n"
               "  svg         a flame graph that zooms on a click\n"
               "  html        the web UI in one file; with --base, the comparison",
    .examples = "auger export -o flame.svg\n"
                "auger export --format dot --focus solve | dot -Tpdf -o graph.pdf\n"
                "auger export --format folded --by thread --metric wall\n"
                "auger export --format pprof --tag rank=2 -o rank2.pb.gz run/",
    .groups = (const struct option_group *const[]){ &export_options, &query_options, &base_options,
                                                    &load_option_group, NULL },
    .run = run_export,
};
