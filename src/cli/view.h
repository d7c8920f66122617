// What the commands that print a view share: their options, and loading the profile.
#pragma once

#include "cli/query_options.h"
#include "report/views.h"

enum view_option {
    OPTION_FORMAT = 1,
    OPTION_TEXT,
    OPTION_BASE,
    OPTION_DIFF_BASE,
    OPTION_NORMALIZE,
    OPTION_INVERTED,
    OPTION_DEPTH,
    OPTION_SOURCE_PATH,
    OPTION_FAIL_ABOVE,
    OPTION_RUNS,
    FIRST_OWN_OPTION, // of a command that parses for itself
};

extern const struct option_group format_options; // --format
extern const struct option_group base_options;   // --base, --diff-base and --normalize
extern const struct option_group source_options; // --source-path

struct view {
    struct query query;
    struct load_options load;
    enum output_format format;
    const char *base; // to subtract
    bool base_is_total, normalize, inverted, runs;
    int64_t depth;
    double fail_above; // negative when not given
    string_vec source_paths;
    char **operands;
    size_t operand_count;

    struct pattern *pattern;
    struct profile *profile;
    int status; // to exit with after a step has returned false
};

#define VIEW_DEFAULTS                                                   \
    {                                                                   \
        .query = QUERY_DEFAULTS, .fail_above = -1, .status = EXIT_USAGE \
    }
void view_deinit(struct view *view);
#define AUTO_VIEW CLEANUP(view_deinit)

// These print their own complaints.
bool view_parse(struct view *view, const struct command *command, int argc, char **argv);
// The same for a view that holds its defaults already.
bool view_parse_onto(struct view *view, const struct command *command, int argc, char **argv);
bool view_apply_option(struct view *view, const struct option_parser *parser);
// pprof and jeprof take the program before the profiles. Makes such an operand the binary.
void view_take_program(struct view *view);
// Takes the first operand as `pattern`.
bool view_take_pattern(struct view *view, const struct command *command);
// Loads the operands as `profile`, less any base, and prints its warnings.
bool view_load(struct view *view);

struct view_request view_request(const struct view *view);
void say_warnings(const struct profile *profile);
// NULL after a complaint.
struct profile *view_load_operands(struct view *view, char *const *operands, size_t count);
// The same, but leaves the profile's warnings to the caller.
struct profile *view_load_quietly(struct view *view, char *const *operands, size_t count);

// All of `list` or `disasm`. Returns the exit code.
int view_run_listing(const struct command *command, int argc, char **argv, bool with_instructions);
