#include "cli/view.h"

#include "base/text.h"
#include "cli/unheeded.h"
#include "os/file.h"
#include "os/mapped_file.h"
#include "os/path.h"
#include "os/system.h"
#include "runtimes/runtimes.h"
#include "symbols/source/sources.h"

static const struct option_spec format_specs[] = {
    { OPTION_FORMAT, "format", 0, "text|csv|json", "how to print; the default is text", false },
    { .id = OPTION_TEXT, .name = "text" },
    { .id = OPTION_TEXT, .name = "top" },
    { 0 },
};

const struct option_group format_options = { "Output", format_specs };

static const struct option_spec base_specs[] = {
    { OPTION_BASE, "base", 0, "PROFILE", "subtract it, sample by sample", false },
    { OPTION_DIFF_BASE, "diff-base", 0, "PROFILE", "the same, with its total as 100%", false },
    { .id = OPTION_DIFF_BASE, .name = "diff_base", .argument = "PROFILE" },
    { .id = OPTION_NORMALIZE, .name = "normalize", .help = "first scale to the base's total" },
    { 0 },
};

const struct option_group base_options = { "Subtracting", base_specs };

static const struct option_spec source_specs[] = {
    { OPTION_SOURCE_PATH, "source-path", 0, "DIR:...", "folders that hold moved sources", false },
    { .id = OPTION_SOURCE_PATH, .name = "source_path", .argument = "DIR:..." },
    { 0 },
};

const struct option_group source_options = { "Sources", source_specs };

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

bool view_apply_option(struct view *view, const struct option_parser *parser)
{
    switch (parser->spec->id) {
    case OPTION_FORMAT:
        return set_format(view, parser);
    case OPTION_TEXT:
        return true;
    case OPTION_BASE:
    case OPTION_DIFF_BASE:
        if (view->base)
            say("warning: of several bases, only the last counts");
        view->base = parser->value;
        view->base_is_total = parser->spec->id == OPTION_DIFF_BASE;
        return true;
    case OPTION_NORMALIZE:
        return view->normalize = true;
    case OPTION_RUNS:
        return view->runs = true;
    case OPTION_INVERTED:
        return view->inverted = true;
    case OPTION_DEPTH:
        return option_integer(parser, 0, PROFILE_MAX_DEPTH, &view->depth);
    case OPTION_FAIL_ABOVE:
        return option_number(parser, 0, 1e6, &view->fail_above);
    case OPTION_SOURCE_PATH:
        path_split_list(parser->value, &view->source_paths);
        return true;
    default:
        return load_option_apply(parser, &view->load) || query_option_apply(parser, &view->query);
    }
}

bool view_parse(struct view *view, const struct command *command, int argc, char **argv)
{
    *view = (struct view)VIEW_DEFAULTS;
    return view_parse_onto(view, command, argc, argv);
}

bool view_parse_onto(struct view *view, const struct command *command, int argc, char **argv)
{
    CLEANUP(option_parser_deinit) struct option_parser parser;
    option_parser_init(&parser, command, argc, argv);
    int id;
    while ((id = option_next(&parser)) > 0)
        if (!view_apply_option(view, &parser))
            return false;
    if (id == OPTION_END && !check_heeded(command, command->name, &view->query))
        return false;
    view->status = id == OPTION_BAD ? EXIT_USAGE : EXIT_OK;
    view->operands = parser.operands;
    view->operand_count = parser.operand_count;
    return id == OPTION_END;
}

void say_warnings(const struct profile *profile)
{
    CLEANUP(string_vec_free) string_vec warnings = profile_warnings(profile);
    vec_for_each (warning, &warnings)
        say("warning: %s", *warning);
}

bool view_take_pattern(struct view *view, const struct command *command)
{
    struct error error = { "give a regular expression for the functions' names" };
    view->pattern = view->operand_count ? pattern_create(view->operands[0], &error) : NULL;
    if (!view->pattern) {
        view->status = command_misused(command, "%s", error.message);
        return false;
    }
    view->operands++;
    view->operand_count--;
    return true;
}

// Reads only regular files, so as not to take bytes from a pipe.
static bool is_program(const char *path)
{
    char magic[4];
    AUTO_CLOSE int fd = open_regular_file(path);
    return fd >= 0 && read(fd, magic, sizeof magic) == sizeof magic &&
           memcmp(magic, "\177ELF", sizeof magic) == 0;
}

void view_take_program(struct view *view)
{
    if (view->operand_count > 1 && is_program(view->operands[0])) {
        view->load.binary = *view->operands++;
        view->operand_count--;
    }
}

struct profile *view_load_quietly(struct view *view, char *const *operands, size_t count)
{
    view->query.mine.is_library = runtimes_is_library_file;
    allocator_release_large_blocks();
    struct error error;
    struct profile *profile = profile_load(operands, count, &view->load, &error);
    if (!profile)
        view->status = command_failed(&error);
    return profile;
}

struct profile *view_load_operands(struct view *view, char *const *operands, size_t count)
{
    struct profile *profile = view_load_quietly(view, operands, count);
    if (profile)
        say_warnings(profile);
    return profile;
}

bool view_load(struct view *view)
{
    if (view->normalize && !view->base) {
        say("--normalize needs --base or --diff-base");
        view->status = EXIT_USAGE;
        return false;
    }
    view_take_program(view);
    view->profile = view_load_operands(view, view->operands, view->operand_count);
    if (!view->profile || !view->base)
        return view->profile;
    AUTO_PROFILE struct profile *base = view_load_operands(view, (char *const *)&view->base, 1);
    struct error error;
    if (!base ||
        profile_subtract(view->profile, base, view->base_is_total, view->normalize, &error))
        return base;
    say("cannot subtract %s: %s", view->base, error.message);
    view->status = EXIT_FAILED;
    return false;
}

int view_run_listing(const struct command *command, int argc, char **argv, bool with_instructions)
{
    AUTO_VIEW struct view view;
    if (!view_parse(&view, command, argc, argv) || !view_take_pattern(&view, command) ||
        !view_load(&view))
        return view.status;
    struct source_options where = { .paths = (const char *const *)view.source_paths.items,
                                    .path_count = view.source_paths.len,
                                    .libraries = &runtimes_library_sources };
    struct listing_request wanted = { .pattern = view.pattern,
                                      .with_instructions = with_instructions,
                                      .sources = source_finder_create(view.profile, &where),
                                      .binary = view.load.binary,
                                      .symbol_path = view.load.symbol_path };
    struct view_request request = view_request(&view);
    struct error error;
    bool listed = report_listing(&request, wanted, &error);
    source_finder_destroy(wanted.sources);
    return listed ? EXIT_OK : command_failed(&error);
}

static void say_note(const char *sentence)
{
    say("%s", sentence);
}

struct view_request view_request(const struct view *view)
{
    return (struct view_request){ view->profile,         &view->query, view->format,
                                  terminal_open(stdout), say_note,     view->base != NULL };
}
