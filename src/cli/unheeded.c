#include "cli/unheeded.h"

#include "base/text.h"

enum setting {
    BY = 1 << 0,
    LEAF = 1 << 1,
    TYPE_FRAMES = 1 << 2,
    LEVEL = 1 << 3,
    CUM = 1 << 4,
    FLAT = 1 << 5,
    LIMIT = 1 << 6,
    NODE_FRACTION = 1 << 7,
    EDGE_FRACTION = 1 << 8,
    RELATIVE = 1 << 9,
    MINE = 1 << 10,
    NATIVE = 1 << 11,
    NO_INLINES = 1 << 12,
    NO_SPAWNERS = 1 << 13,
    SIGNATURES = 1 << 14,
    IDLE = 1 << 15,
    SECOND_BY = 1 << 16,

    LABEL_FRAMES = BY | LEAF | TYPE_FRAMES,
    FRACTIONS = NODE_FRACTION | EDGE_FRACTION,
    ORDER = CUM | FLAT,
    // These matter to a view without frames only through the filters on names.
    FRAME_SHAPING = LEAF | TYPE_FRAMES | MINE | NATIVE | NO_INLINES | NO_SPAWNERS | SIGNATURES,
};

// An option that asks for other numbers is refused. One that asks for another look only gets a
// warning, since pprof's users pass the same ones to every view.
static const struct user {
    const char *name;
    unsigned unheeded, refused;
} users[] = {
    { "top", EDGE_FRACTION, 0 },
    { "tree", EDGE_FRACTION | FLAT, 0 },
    { "peek", FLAT, 0 },
    { "list", LEVEL | FRACTIONS | FLAT, LABEL_FRAMES },
    { "disasm", LEVEL | FRACTIONS | FLAT, LABEL_FRAMES },
    { "tags", LEVEL | FRACTIONS | ORDER | FRAME_SHAPING, BY },
    { "ranks", FRACTIONS | RELATIVE, SECOND_BY },
    { "diff", EDGE_FRACTION, 0 },
    { "memory", FRACTIONS | FLAT | RELATIVE | TYPE_FRAMES | IDLE, 0 },
    { "pprof", LEVEL | FRACTIONS | ORDER | LIMIT | RELATIVE, 0 },
    { "folded", FRACTIONS | ORDER | LIMIT | RELATIVE, 0 },
    { "speedscope", FRACTIONS | ORDER | LIMIT | RELATIVE, 0 },
    { "callgrind", FRACTIONS | ORDER | LIMIT | RELATIVE, 0 },
    { "dot", ORDER, 0 },
    { "svg", EDGE_FRACTION | ORDER | LIMIT, 0 },
    { "html", FRACTIONS | ORDER | LIMIT, 0 },
};

static const char *level_option(enum granularity granularity)
{
    return granularity == GRANULARITY_FILE_FUNCTIONS ? "--filefunctions"
           : granularity == GRANULARITY_FILES        ? "--files"
           : granularity == GRANULARITY_LINES        ? "--lines"
                                                     : "--addresses";
}

// The option that the query has for the setting, or NULL.
static const char *given_option(const struct query *query, enum setting setting)
{
    const struct {
        enum setting setting;
        bool is_given;
        const char *option;
    } options[] = {
        { BY, query->root_labels.len > 0, query->grouped ? "--by" : "--tagroot" },
        { SECOND_BY, query->root_labels.len > 1, "--by with several labels" },
        { LEAF, query->leaf_labels.len > 0, "--leaf" },
        { TYPE_FRAMES, query->type_frames, "--type-frames" },
        { LEVEL, query->granularity != GRANULARITY_FUNCTIONS, level_option(query->granularity) },
        { CUM, query->sort_by_cum, "--cum" },
        { FLAT, query->asks_for_flat, "--flat" },
        { LIMIT, query->limit > 0, "--limit" },
        { NODE_FRACTION, query->node_fraction > 0, "--node-fraction" },
        { EDGE_FRACTION, query->edge_fraction > 0, "--edge-fraction" },
        { RELATIVE, query->relative_percentages, "--relative-percentages" },
        { MINE, query->only_mine, "--mine" },
        { NATIVE, query->native != NATIVE_FOLDED,
          query->native == NATIVE_ALL ? "--native" : "--no-native" },
        { NO_INLINES, query->no_inlines, "--no-inlines" },
        { NO_SPAWNERS, query->no_spawners, "--no-spawners" },
        { SIGNATURES, query->signatures, "--signatures" },
        { IDLE, query->show_idle, "--idle" },
    };
    for (size_t i = 0; i < ARRAY_LEN(options); i++)
        if (options[i].setting == setting && options[i].is_given)
            return options[i].option;
    return NULL;
}

static bool filters_names(const struct query *query)
{
    return query->focus.len || query->ignore.len || query->hide.len || query->show.len ||
           query->show_from;
}

bool check_heeded(const struct command *command, const char *user, const struct query *query)
{
    struct user found = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(users); i++)
        found = text_equal(users[i].name, user) ? users[i] : found;
    found.unheeded &= filters_names(query) ? ~(unsigned)FRAME_SHAPING : ~0U;
    AUTO_FREE char *what = text_equal(user, command->name) ? xasprintf("'auger %s'", user)
                                                           : xasprintf("the %s format", user);
    for (unsigned setting = 1; setting <= SECOND_BY; setting <<= 1) {
        const char *option = given_option(query, setting);
        if (option && found.refused & setting) {
            command_misused(command, "%s cannot obey %s; --tag KEY=VALUE selects a label's value",
                            what, option);
            return false;
        }
        if (option && found.unheeded & setting)
            say("warning: %s has no effect on %s", option, what);
    }
    if (query->only_mine && query->native == NATIVE_ALL)
        say("warning: --native has no effect with --mine, which shows only your own frames");
    return true;
}
