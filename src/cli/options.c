#include "cli/options.h"

#include "base/text.h"

#include <inttypes.h>

// getopt returns a letter as itself, so long options count from above them.
enum {
    FIRST_LONG = 256
};

static const struct option_spec help_spec = { .id = OPTION_HELP, .name = "help", .letter = 'h' };

static void add_spec(struct option_parser *parser, const struct option_spec *spec)
{
    int argument = !spec->argument  ? no_argument
                   : spec->optional ? optional_argument
                                    : required_argument;
    vec_push(&parser->long_options,
             (struct option){ spec->name, argument, NULL, FIRST_LONG + (int)parser->specs.len });
    vec_push(&parser->specs, spec);
    if (spec->letter)
        vec_push(&parser->letters, spec->letter);
    if (spec->letter && argument == required_argument)
        vec_push(&parser->letters, ':');
}

void option_parser_init(struct option_parser *parser, const struct command *command, int argc,
                        char **argv)
{
    *parser = (struct option_parser){ .command = command, .argc = argc, .argv = argv };
    if (command->options_end_at_operand)
        vec_push(&parser->letters, '+');
    vec_push(&parser->letters, ':');
    add_spec(parser, &help_spec);
    for (const struct option_group *const *group = command->groups; *group; group++)
        for (const struct option_spec *spec = (*group)->specs; spec->id; spec++)
            add_spec(parser, spec);
    vec_push(&parser->long_options, (struct option){ 0 });
    vec_push(&parser->letters, '\0');
    optind = 0;
    opterr = 0;
}

void option_parser_deinit(struct option_parser *parser)
{
    vec_free(&parser->specs);
    vec_free(&parser->long_options);
    vec_free(&parser->letters);
}

static const struct option_spec *spec_for(const struct option_parser *parser, int code)
{
    if (code >= FIRST_LONG)
        return parser->specs.items[code - FIRST_LONG];
    vec_for_each (spec, &parser->specs)
        if (code && (*spec)->letter == code)
            return *spec;
    return NULL;
}

static void complain(const struct option_parser *parser)
{
    const struct option_spec *spec = spec_for(parser, optopt);
    if (spec && spec->argument)
        command_misused(parser->command, "--%s needs a value: %s", spec->name, spec->argument);
    else if (spec)
        command_misused(parser->command, "--%s takes no value", spec->name);
    else if (optopt)
        command_misused(parser->command, "unknown option '-%c'", optopt);
    else
        command_misused(parser->command, "unknown option '%s'", parser->argv[optind - 1]);
}

int option_next(struct option_parser *parser)
{
    // Long options work with one dash too, as pprof's users type them.
    int code = getopt_long_only(parser->argc, parser->argv, parser->letters.items,
                                parser->long_options.items, NULL);
    if (code == -1) {
        parser->operands = parser->argv + optind;
        parser->operand_count = (size_t)(parser->argc - optind);
        return OPTION_END;
    }
    parser->spec = spec_for(parser, code);
    parser->value = optarg;
    if (!parser->spec) {
        complain(parser);
        return OPTION_BAD;
    }
    if (code < FIRST_LONG && optarg && optarg != parser->argv[optind - 1])
        command_note_joined_value(parser->argv[optind - 1], parser->spec, optarg);
    if (parser->spec == &help_spec)
        command_print_help(parser->command, stdout);
    return parser->spec->id;
}

bool option_integer(const struct option_parser *parser, int64_t least, int64_t most, int64_t *value)
{
    if (text_parse_i64(parser->value, value) && *value >= least && *value <= most)
        return true;
    command_misused(parser->command,
                    "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                    parser->spec->name, least, most, parser->value);
    return false;
}

bool option_number(const struct option_parser *parser, double least, double most, double *value)
{
    if (text_parse_double(parser->value, value) && *value >= least && *value <= most)
        return true;
    command_misused(parser->command, "--%s takes a number from %g to %g, not '%s'",
                    parser->spec->name, least, most, parser->value);
    return false;
}
