// What the commands that read profiles share: the filter options and their spellings.
#pragma once

#include "cli/options.h"
#include "load/load.h"
#include "query/query.h"

// Its ids start here, so a command's own must be lower.
enum {
    FIRST_QUERY_OPTION = 1000
};

extern const struct option_group query_options;

// Applies the option just read, which is one of `query_options`. On a bad value it says so and
// returns false: exit with EXIT_USAGE.
bool query_option_apply(const struct option_parser *parser, struct query *query);

// Turns pprof's or jeprof's name for an option, and its value, into those of query_set.
void query_option_respell(const char **key, const char **value);

// --binary and --symbol-path, whose ids come after those of `query_options`.
extern const struct option_group load_option_group;

// Applies the option just read, and returns false if it is not one of `load_option_group`.
bool load_option_apply(const struct option_parser *parser, struct load_options *options);
