// The table of subcommands, made from the list in commands.def.
#include "cli/command.h"

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.def"
#undef COMMAND

#define COMMAND(name) &name##_command,
const struct command *const all_commands[] = {
#include "cli/commands.def" // NOLINT(readability-duplicate-include)
    NULL,
};
