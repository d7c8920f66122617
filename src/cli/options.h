// Reads a command's options, from the same table that its help is made of.
//
//     CLEANUP(option_parser_deinit) struct option_parser parser;
//     option_parser_init(&parser, command, argc, argv);
//     int id;
//     while ((id = option_next(&parser)) > 0)
//         ... parser.value ...
//     if (id != OPTION_END)
//         return id == OPTION_HELP ? EXIT_OK : EXIT_USAGE;
//     ... parser.operands ...
#pragma once

#include "base/vec.h"
#include "cli/command.h"

#include <getopt.h>

// With the last two, the help or the complaint has been printed.
enum {
    OPTION_END = 0,
    OPTION_HELP = -1,
    OPTION_BAD = -2
};

struct option_parser {
    const struct option_spec *spec; // the option just read
    const char *value;              // its argument, or NULL
    char **operands;                // after OPTION_END; ends with NULL
    size_t operand_count;

    const struct command *command;
    int argc;
    char **argv;
    VEC(const struct option_spec *) specs;
    VEC(struct option) long_options;
    VEC(char) letters;
};

void option_parser_init(struct option_parser *parser, const struct command *command, int argc,
                        char **argv);
void option_parser_deinit(struct option_parser *parser);
int option_next(struct option_parser *parser);

// These read the current option's argument. When it is no number in the range, they say so.
bool option_integer(const struct option_parser *parser, int64_t least, int64_t most,
                    int64_t *value);
bool option_number(const struct option_parser *parser, double least, double most, double *value);
