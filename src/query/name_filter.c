#include "query/name_filter.h"

#include "base/text.h"

static inline bool matches(struct name_filter *filter, const struct pattern *pattern,
                           const char *text)
{
    if (!pattern || !pattern_matches(pattern, text))
        return false;
    *u64_map_slot(&filter->matched, (uintptr_t)pattern) = true;
    return true;
}

bool name_filter_has_matched(const struct name_filter *filter, const struct pattern *pattern)
{
    return u64_map_find(&filter->matched, (uintptr_t)pattern);
}

// Tries them all, so that one that never matches can be named.
static inline bool any_matches(struct name_filter *filter, const pattern_vec *patterns,
                               const char *text)
{
    bool any = false;
    vec_for_each (pattern, patterns)
        any |= matches(filter, *pattern, text);
    return any;
}

static uint32_t text_flags(struct name_filter *filter, const char *text)
{
    const struct query *query = filter->query;
    uint32_t flags = FILTER_KNOWN;
    for (size_t i = 0; i < query->focus.len; i++)
        flags |= (uint32_t)matches(filter, query->focus.items[i], text) << i;
    flags |= any_matches(filter, &query->ignore, text) ? FILTER_IGNORED : 0;
    flags |= any_matches(filter, &query->hide, text) ? FILTER_HIDDEN : 0;
    flags |= any_matches(filter, &query->show, text) ? FILTER_SHOWN : 0;
    flags |= matches(filter, query->show_from, text) ? FILTER_SHOW_FROM : 0;
    return flags;
}

static uint32_t string_flags(struct name_filter *filter, str_id string)
{
    uint16_t *flags = &filter->flags_of_string[string];
    if (!*flags)
        *flags = (uint16_t)text_flags(filter, profile_text(filter->profile, string));
    return *flags;
}

static uint32_t line_flags(struct name_filter *filter, const struct line *line)
{
    const struct function *function = &filter->profile->functions.items[line->function];
    const char *bare = filter->frames->bare_names[line->function];
    uint16_t *of_bare = &filter->flags_of_bare_name[line->function];
    if (bare && !*of_bare)
        *of_bare = (uint16_t)text_flags(filter, bare);
    return string_flags(filter, frame_table_name(filter->frames, function)) | *of_bare |
           string_flags(filter, function->file);
}

// Without a leading dot and the argument list, as pprof tests a name against drop_frames.
static char *bare_name(const char *name)
{
    name += *name == '.';
    const char *at = name;
    while (*at && (*at != '(' || text_starts_with(at, "(anonymous namespace)")))
        at += text_starts_with(at, "operator()") ? strlen("operator()") : 1;
    return xstrndup(name, (size_t)(at - name));
}

static bool is_dropped(struct name_filter *filter, const struct line *line)
{
    str_id name = filter->profile->functions.items[line->function].name;
    uint8_t *answer = &filter->drop_of_string[name];
    if (name && !*answer) {
        AUTO_FREE char *bare = bare_name(profile_text(filter->profile, name));
        *answer = 1 + (matches(filter, filter->drop, bare) && !matches(filter, filter->keep, bare));
    }
    return *answer == 2;
}

// Returns the index of the innermost line that remains.
static uint32_t apply_drop(struct name_filter *filter, const struct line *lines, uint32_t count,
                           struct location_plan *plan)
{
    for (uint32_t i = count; filter->drop && i--;) {
        if (is_dropped(filter, &lines[i])) {
            bool outermost = i == count - 1;
            plan->flags |= FILTER_DROPS_CALLEES | (outermost ? FILTER_DROPS_ITSELF : 0);
            return outermost ? 0 : i + 1;
        }
    }
    return 0;
}

// Adds a step to the plan. `own` is what the frame's names matched, and `object` what its mapped
// file did.
static void add_step(struct name_filter *filter, struct location_plan *plan, struct step step,
                     uint32_t own, uint32_t object)
{
    plan->flags |= (own | object) & ((FILTER_SHOW_FROM - 1) | FILTER_MINE | FILTER_SHOWN);
    if (filter->query->show.len && !((own | object) & FILTER_SHOWN))
        return;
    if ((own | object) & FILTER_HIDDEN) {
        step.frame = 0;
    } else if ((own | object) & FILTER_SHOW_FROM && !(plan->flags & FILTER_SHOW_FROM)) {
        // As in pprof, the inlined callers of a match go wherever the location appears.
        plan->flags = (plan->flags & ~(uint32_t)FILTER_MINE) | (own & FILTER_MINE);
        plan->flags |= FILTER_SHOW_FROM;
        filter->steps.len = plan->first_step;
        plan->step_count = 0;
    }
    vec_push(&filter->steps, step);
    plan->step_count++;
}

// Adds the step of a location's frame, which `index` counts from the innermost.
static void add_code_step(struct name_filter *filter, struct location_plan *plan, uint32_t location,
                          uint32_t index, uint32_t object)
{
    const struct profile *profile = filter->profile;
    const struct line *line = profile->locations.items[location].line_count
                                  ? &profile_lines(profile, location)[index]
                                  : NULL;
    struct step step = { frame_for_line(filter->frames, location, line),
                         line ? profile->functions.items[line->function].origin : ORIGIN_NATIVE };
    uint32_t own = line ? line_flags(filter, line) : 0;
    if (filter->query->only_mine) {
        bool is_mine = mine_has(&filter->mine, location, index) &&
                       (filter->query->native != NATIVE_NONE || step.origin == ORIGIN_MANAGED);
        own |= is_mine ? FILTER_MINE : 0;
        step.frame = is_mine ? step.frame : 0;
    }
    add_step(filter, plan, step, own, object);
}

static void keep_outermost(struct name_filter *filter, struct location_plan *plan)
{
    struct step *steps = filter->steps.items + plan->first_step;
    for (uint32_t i = 0; i < plan->step_count; i++) {
        bool folds = steps[i].origin == ORIGIN_WRAPPER && filter->query->native != NATIVE_ALL;
        if (steps[i].frame && !folds)
            plan->step_count = i + 1;
    }
}

static struct location_plan plan_location(struct name_filter *filter, uint32_t id)
{
    const struct profile *profile = filter->profile;
    const struct location *location = &profile->locations.items[id];
    const struct line *lines = profile_lines(profile, id);
    struct location_plan plan = { .first_step = (uint32_t)filter->steps.len };
    uint32_t object = location->mapping
                          ? string_flags(filter, profile->mappings.items[location->mapping].file)
                          : 0;
    plan.flags = profile_is_spawn(profile, id) ? FILTER_SPAWN : 0;
    if (plan.flags && filter->query->no_spawners)
        return plan;
    if (!location->line_count)
        add_code_step(filter, &plan, id, 0, object & ~(uint32_t)FILTER_SHOWN);
    uint32_t innermost = apply_drop(filter, lines, location->line_count, &plan);
    for (uint32_t i = location->line_count; i--;) {
        if (i >= innermost)
            add_code_step(filter, &plan, id, i, object);
        else
            frame_for_line(filter->frames, id, &lines[i]); // ids must not depend on the filters
    }
    if (filter->query->no_inlines)
        keep_outermost(filter, &plan);
    plan.only_frame = plan.step_count == 1 ? filter->steps.items[plan.first_step].frame : 0;
    return plan;
}

struct location_plan name_filter_label_plan(struct name_filter *filter, const char *key,
                                            const char *value, bool is_always_shown)
{
    struct location_plan plan = { .first_step = (uint32_t)filter->steps.len };
    struct step step = { frame_for_text(filter->frames, value, key), ORIGIN_SYNTHETIC };
    uint32_t own = text_flags(filter, value) | (key ? text_flags(filter, key) : 0);
    add_step(filter, &plan, step, own, is_always_shown ? FILTER_SHOWN : 0);
    plan.flags = (plan.flags & ~(uint32_t)FILTER_SHOWN) | (own & FILTER_SHOWN);
    return plan;
}

static bool compile_own(const struct profile *profile, str_id source, struct pattern **pattern,
                        struct error *error)
{
    if (!source)
        return true;
    *pattern = pattern_create_whole(profile_text(profile, source), error);
    return *pattern || error_wrap(error, "the profile's own list of frames to drop or keep, which "
                                         "--drop-frames and --keep-frames replace");
}

static bool check_patterns(const pattern_vec *patterns, struct error *error)
{
    vec_for_each (pattern, patterns)
        if (!pattern_check(*pattern, error))
            return false;
    return true;
}

bool name_filter_init(struct name_filter *filter, struct frame_table *frames,
                      const struct query *query, struct error *error)
{
    const struct profile *profile = frames->selection->profile;
    *filter = (struct name_filter){
        .plans = xcalloc(profile->locations.len, sizeof *filter->plans),
        .profile = profile,
        .query = query,
        .frames = frames,
        .flags_of_string = xcalloc(profile->strings.texts.len, sizeof(uint16_t)),
        .flags_of_bare_name = xcalloc(profile->functions.len, sizeof(uint16_t)),
        .drop_of_string = xcalloc(profile->strings.texts.len, 1),
    };
    vec_reserve(&filter->steps, profile->lines.len);
    if (!query->drop_frames &&
        !compile_own(profile, profile->drop_frames, &filter->profile_drop, error))
        return false;
    if (!query->keep_frames &&
        !compile_own(profile, profile->keep_frames, &filter->profile_keep, error))
        return false;
    filter->drop = query->drop_frames ? query->drop_frames : filter->profile_drop;
    filter->keep = query->keep_frames ? query->keep_frames : filter->profile_keep;
    if (query->only_mine)
        filter->mine = mine_create(profile, &query->mine);
    for (uint32_t id = 1; id < profile->locations.len; id++)
        filter->plans[id] = plan_location(filter, id);
    return check_patterns(&query->focus, error) && check_patterns(&query->ignore, error) &&
           check_patterns(&query->hide, error) && check_patterns(&query->show, error) &&
           pattern_check(query->show_from, error) && pattern_check(filter->drop, error) &&
           pattern_check(filter->keep, error);
}

void name_filter_deinit(struct name_filter *filter)
{
    free(filter->plans);
    vec_free(&filter->steps);
    u64_map_deinit(&filter->matched);
    free(filter->flags_of_string);
    free(filter->flags_of_bare_name);
    free(filter->drop_of_string);
    mine_deinit(&filter->mine);
    pattern_destroy(filter->profile_drop);
    pattern_destroy(filter->profile_keep);
}
