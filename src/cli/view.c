#include "cli/view.h"

#include "base/text.h"

static const struct option_spec format_specs[] = {
    { OPTION_FORMAT, "format", 0, "text|csv|json", "how to print; the default is text", false },
    { .id = OPTION_TEXT, .name = "text" },
    { .id = OPTION_TEXT, .name = "top" },
    { 0 },
};

const struct option_group format_options = { "Output", format_specs };

void view_deinit(struct view *view)
{
    query_deinit(&view->query);
    string_vec_free(&view->source_paths);
    pattern_destroy(view->pattern);
    profile_destroy(view->profile);
}

static bool set_format(struct view *view, const struct option_parser *parser)
{
    static const char *const names[] = {
        [OUTPUT_TEXT] = "text", [OUTPUT_CSV] = "csv", [OUTPUT_JSON] = "json"
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (text_equal(parser->value, names[i])) {
            view->format = (enum output_format)i;
            return true;
        }
    }
    command_misused(parser->command, "--format takes text, csv or json, not '%s'", parser->value);
    return false;
}

static bool apply_option(struct view *view, const struct option_parser *parser)
{
    switch (parser->spec->id) {
    case OPTION_FORMAT:
        return set_format(view, parser);
    case OPTION_TEXT:
        return true;
    default:
        return load_option_apply(parser, &view->load) || query_option_apply(parser, &view->query);
    }
}

bool view_parse(struct view *view, const struct command *command, int argc, char **argv)
{
    *view = (struct view){ .query = QUERY_DEFAULTS, .fail_above = -1, .status = EXIT_USAGE };
    CLEANUP(option_parser_deinit) struct option_parser parser;
    option_parser_init(&parser, command, argc, argv);
    int id;
    while ((id = option_next(&parser)) > 0)
        if (!apply_option(view, &parser))
            return false;
    view->status = id == OPTION_BAD ? EXIT_USAGE : EXIT_OK;
    view->operands = parser.operands;
    view->operand_count = parser.operand_count;
    return id == OPTION_END;
}

void say_warnings(const struct profile *profile)
{
    vec_for_each (warning, &profile->attached.warnings)
        say("warning: %s", profile_text(profile, *warning));
}

bool view_load(struct view *view)
{
    struct error error;
    view->profile = profile_load(view->operands, view->operand_count, &view->load, &error);
    if (!view->profile) {
        view->status = command_failed(&error);
        return false;
    }
    say_warnings(view->profile);
    return true;
}

static void say_note(const char *sentence)
{
    say("%s", sentence);
}

struct view_request view_request(const struct view *view)
{
    return (struct view_request){ view->profile, &view->query, view->format, terminal_open(stdout),
                                  say_note };
}
