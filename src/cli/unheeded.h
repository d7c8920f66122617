// Tells the user of each filter option that a command or an export format would not heed.
#pragma once

#include "cli/options.h"
#include "query/query.h"

// Warns of each, and returns false after refusing one. `user` is the command's name, or for
// `export` the format's.
bool check_heeded(const struct command *command, const char *user, const struct query *query);
