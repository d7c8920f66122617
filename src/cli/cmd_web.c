// `auger web`: turns its options into those of the server, which serve.h runs.
#include "cli/page_state.h"
#include "cli/query_options.h"
#include "cli/serve.h"
#include "os/path.h"

#include <unistd.h>

enum {
    OPT_HOST = 1,
    OPT_PORT,
    OPT_NO_OPEN,
    OPT_BASE,
    OPT_NORMALIZE,
    OPT_SOURCE_PATH,
    OPT_EXIT_WITH_STDIN
};

static const struct option_spec specs[] = {
    { OPT_HOST, "host", 0, "HOST", "the address to listen on (default 127.0.0.1)", false },
    { OPT_PORT, "port", 0, "PORT", "this port or the next free one (default 57599); 0 for any",
      false },
    { OPT_NO_OPEN, "no-open", 0, NULL, "print the link, and open no browser", false },
    { OPT_BASE, "base", 0, "OLD", "show what changed since this profile", false },
    { OPT_BASE, "diff_base", 0, "OLD", NULL, false },
    { OPT_NORMALIZE, "normalize", 0, NULL, "with --base, scale to the old profile's total", false },
    { OPT_SOURCE_PATH, "source-path", 0, "DIR:...", "more folders to read source files from",
      false },
    { OPT_EXIT_WITH_STDIN, "exit-with-stdin", 0, NULL, "stop when the standard input closes",
      false },
    { 0 },
};

struct request {
    struct web_options options;
    struct query query; // only checks the filters: the page applies them
    string_vec source_paths;
    bool open_browser;
    int lifeline;
};

static void request_deinit(struct request *request)
{
    vec_free(&request->options.initial_state);
    query_deinit(&request->query);
    string_vec_free(&request->source_paths);
}

static bool apply_option(struct request *request, const struct option_parser *parser)
{
    int64_t port = 0;
    const char *name = parser->spec->name, *value = parser->value;
    switch (parser->spec->id) {
    case OPT_HOST:
        request->options.host = value;
        return true;
    case OPT_PORT:
        if (!option_integer(parser, 0, UINT16_MAX, &port))
            return false;
        request->options.port = (uint16_t)port;
        return true;
    case OPT_NO_OPEN:
        request->open_browser = false;
        return true;
    case OPT_BASE:
        request->options.base_path = (char *)value;
        return true;
    case OPT_NORMALIZE:
        page_state_add(&request->options.initial_state, name, NULL);
        return true;
    case OPT_SOURCE_PATH:
        path_split_list(value, &request->source_paths);
        return true;
    case OPT_EXIT_WITH_STDIN:
        request->lifeline = STDIN_FILENO;
        return true;
    default:
        if (load_option_apply(parser, &request->options.load))
            return true;
        page_state_add(&request->options.initial_state, name, value);
        return query_option_apply(parser, &request->query);
    }
}

static int run(const struct command *command, int argc, char **argv)
{
    CLEANUP(request_deinit)
    struct request request = {
        .options = { .host = WEB_DEFAULT_HOST, .port = WEB_DEFAULT_PORT },
        .query = QUERY_DEFAULTS,
        .open_browser = true,
        .lifeline = -1,
    };
    CLEANUP(option_parser_deinit) struct option_parser parser;
    option_parser_init(&parser, command, argc, argv);
    int id;
    while ((id = option_next(&parser)) > 0)
        if (!apply_option(&request, &parser))
            return EXIT_USAGE;
    if (id != OPTION_END)
        return id == OPTION_HELP ? EXIT_OK : EXIT_USAGE;
    if (parameter_is_on(&request.options.initial_state, "normalize") && !request.options.base_path)
        return command_misused(command, "--normalize needs --base");
    static char *const usual[] = { DEFAULT_PROFILE_PATH };
    request.options.paths = parser.operand_count ? parser.operands : usual;
    request.options.path_count = MAX(parser.operand_count, 1);
    request.options.sources.paths = (const char *const *)request.source_paths.items;
    request.options.sources.path_count = request.source_paths.len;
    return serve(&request.options, request.open_browser, request.lifeline);
}

const struct command web_command = {
    .name = "web",
    .summary = "Explore a profile in the browser",
    .usage = "[OPTION...] [PROFILE...]",
    .details =
        "It prints a link, whose token keeps other users out. The page follows the files as\n"
        "they grow or are replaced. Filters given here become the page's first state.",
    .examples = "auger web\n"
                "auger web --base before.pb.gz after.pb.gz\n"
                "auger web --no-open --port 8080 run/",
    .groups = (const struct option_group *const[]){ &(struct option_group){ "Options", specs },
                                                    &query_options, &load_option_group, NULL },
    .run = run,
};
