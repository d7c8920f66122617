#include "cli/query_options.h"

#include "base/text.h"

enum {
    OPTION_QUERY = FIRST_QUERY_OPTION,
    OPTION_BINARY,
    OPTION_SYMBOL_PATH,
};

#define SWITCH(key, text)                             \
    {                                                 \
        .id = OPTION_QUERY, .name = key, .help = text \
    }
#define VALUE(key, value, text)                                          \
    {                                                                    \
        .id = OPTION_QUERY, .name = key, .argument = value, .help = text \
    }

// The spellings of pprof and jeprof: the name, its value's name, our name and a fixed value.
#define OTHER_SPELLINGS(X)                                        \
    X("sample_index", "NAME", "metric", NULL)                     \
    X("inuse_space", NULL, "metric", "inuse_space")               \
    X("inuse_objects", NULL, "metric", "inuse_objects")           \
    X("alloc_space", NULL, "metric", "alloc_space")               \
    X("alloc_objects", NULL, "metric", "alloc_objects")           \
    X("total_delay", NULL, "metric", "delay")                     \
    X("contentions", NULL, "metric", "contentions")               \
    X("show_from", "REGEX", "show-from", NULL)                    \
    X("drop_frames", "REGEX", "drop-frames", NULL)                \
    X("keep_frames", "REGEX", "keep-frames", NULL)                \
    X("retain", "REGEX", "show", NULL)                            \
    X("exclude", "REGEX", "hide", NULL)                           \
    X("tagfocus", "KEY=VALUE", "tag", NULL)                       \
    X("tagignore", "KEY=VALUE", "tag-ignore", NULL)               \
    X("relative_percentages", NULL, "relative-percentages", NULL) \
    X("noinlines", NULL, "no-inlines", NULL)                      \
    X("flat", NULL, "cum", "false")                               \
    X("nodecount", "N", "limit", NULL)                            \
    X("nodefraction", "SHARE", "node-fraction", NULL)             \
    X("edgefraction", "SHARE", "edge-fraction", NULL)

#define AS_SPEC(name, argument, key, value) VALUE(name, argument, NULL),
#define AS_SPELLING(name, argument, key, value) { name, key, value },

static const struct spelling {
    const char *name, *key, *value;
} spellings[] = { OTHER_SPELLINGS(AS_SPELLING) };

static const struct option_spec query_specs[] = {
    { OPTION_QUERY, "metric", 'm', "NAME", "what to count: cpu, wall, alloc_space, ...", false },
    { OPTION_QUERY, "mine", 0, "PATH,...", "charge libraries to your code that called them", true },
    VALUE("focus", "REGEX", "keep only stacks with a matching frame"),
    VALUE("match", "TEXT", "keep only stacks that show it, as the page's search does"),
    VALUE("match-regex", "REGEX", "the same for a regular expression"),
    VALUE("ignore", "REGEX", "drop stacks with a matching frame"),
    VALUE("hide", "REGEX", "remove matching frames from stacks"),
    VALUE("show", "REGEX", "remove all other frames from stacks"),
    VALUE("show-from", "REGEX", "start stacks at the outermost match"),
    VALUE("drop-frames", "REGEX", "remove frames with that whole name, and callees"),
    VALUE("keep-frames", "REGEX", "exempt frames from --drop-frames"),
    VALUE("tag", "KEY=VALUE", "keep only samples with that label"),
    VALUE("tag-ignore", "KEY=VALUE", "drop samples with that label"),
    VALUE("time", "FROM:TO", "keep only that part of the run, in seconds"),
    VALUE("by", "LABEL", "group by process, thread, rank, region, ..."),
    VALUE("tagroot", "LABEL", NULL),
    VALUE("leaf", "LABEL", "add a label's value as the innermost frame"),
    VALUE("tagleaf", "LABEL", NULL),
    SWITCH("type-frames", "add the allocated type as the innermost frame"),
    SWITCH("native", "show the runtime's own frames too"),
    SWITCH("no-native", "show only Julia or Chapel frames"),
    SWITCH("no-inlines", "count inlined code as its caller's"),
    SWITCH("no-spawners", "end each stack at its own task or thread"),
    SWITCH("signatures", "give each specialization of a Julia method its row"),
    SWITCH("idle", "include idle pool threads"),
    SWITCH("relative-percentages", "make what passes the filters 100%"),
    SWITCH("functions", NULL),
    SWITCH("filefunctions", NULL),
    SWITCH("files", "count by source file, not by function"),
    SWITCH("lines", "count by source line"),
    SWITCH("addresses", "count by address"),
    VALUE("granularity", "LEVEL", NULL),
    SWITCH("cum", "rank by cumulative value, not by flat"),
    { OPTION_QUERY, "limit", 'n', "N", "show at most N rows or nodes; 0 for all", false },
    VALUE("node-fraction", "SHARE", "leave out frames under this share, from 0 to 1"),
    VALUE("edge-fraction", "SHARE", "leave out calls under this share"),
    OTHER_SPELLINGS(AS_SPEC){ 0 },
};

const struct option_group query_options = { "Filters", query_specs };

void query_option_respell(const char **key, const char **value)
{
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
        if (text_equal(*key, spellings[i].name)) {
            *key = spellings[i].key;
            *value = spellings[i].value ? spellings[i].value : *value;
            return;
        }
    }
}

// Unlike the other filters, these do not add up.
static bool replaces_earlier(const struct query *query, const char *key)
{
    return (text_equal(key, "show-from") && query->show_from) ||
           (text_equal(key, "drop-frames") && query->drop_frames) ||
           (text_equal(key, "keep-frames") && query->keep_frames) ||
           (text_equal(key, "time") && query->timed);
}

bool query_option_apply(const struct option_parser *parser, struct query *query)
{
    const char *key = parser->spec->name, *value = parser->value;
    query_option_respell(&key, &value);
    if (value && !*value && !parser->spec->optional)
        say("warning: --%s is empty, and so has no effect", parser->spec->name);
    else if (replaces_earlier(query, key))
        say("warning: of several --%s, only the last counts", parser->spec->name);
    struct error error;
    if (query_set(query, key, value, &error))
        return true;
    command_misused(parser->command, "%s", error.message);
    return false;
}

static const struct option_spec load_specs[] = {
    { OPTION_BINARY, "binary", 0, "FILE", "the profiled program, if it has moved", false },
    { OPTION_SYMBOL_PATH, "symbol-path", 0, "DIR:...", "folders of moved libraries and debug files",
      false },
    { 0 },
};

const struct option_group load_option_group = { "Symbols", load_specs };

bool load_option_apply(const struct option_parser *parser, struct load_options *options)
{
    if (parser->spec->id == OPTION_BINARY)
        options->binary = parser->value;
    else if (parser->spec->id == OPTION_SYMBOL_PATH)
        options->symbol_path = parser->value;
    else
        return false;
    return true;
}
