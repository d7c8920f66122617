// A subcommand: its help, its options and its entry point.
#pragma once

#include "base/error.h"

#include <stdio.h>

enum exit_code {
    EXIT_OK = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2
};

struct option_spec {
    int id; // above 0, and distinct within a command; spellings of one option may share it
    const char *name;
    char letter;          // or 0
    const char *argument; // its name in the help, or NULL for a switch
    const char *help;     // NULL keeps the spelling out of the help
    bool optional;        // the argument may be left out, and is given only as --name=VALUE
};

struct option_group {
    const char *title;
    const struct option_spec *specs; // ends with an entry whose id is 0
};

struct command {
    const char *name;
    const char *summary;                      // one line
    const char *usage;                        // what follows "auger NAME "
    const char *details;                      // or NULL
    const char *examples;                     // one a line
    const struct option_group *const *groups; // ends with NULL
    bool options_end_at_operand; // for a command line that holds another program's options
    // `argv[0]` is the command's name. Returns the exit code.
    int (*run)(const struct command *command, int argc, char **argv);
};

// Ends with NULL.
extern const struct command *const all_commands[];

void command_print_help(const struct command *command, FILE *out);

// Prints "auger: MESSAGE" on stderr, with any control characters escaped.
void say(const char *format, ...) PRINTF_LIKE(1, 2);
// `word` was read as the option's letter and then its value, as -mcpu is. It may be another tool's
// option, so a complaint that quotes the value goes on to say how it was read.
void command_note_joined_value(const char *word, const struct option_spec *spec, const char *value);
// Says the error and returns EXIT_FAILED.
int command_failed(const struct error *error);
// Says the problem and where the help is, and returns EXIT_USAGE.
int command_misused(const struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);
