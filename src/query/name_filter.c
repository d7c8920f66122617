#include "query/sieve.h"

#include "base/text.h"

static bool any_matches(const pattern_vec *patterns, const char *text)
{
    vec_for_each (pattern, patterns)
        if (pattern_matches(*pattern, text))
            return true;
    return false;
}

static uint32_t text_flags(struct sieve *sieve, const char *text)
{
    const struct query *query = sieve->query;
    uint32_t flags = SIEVE_KNOWN;
    for (size_t i = 0; i < query->focus.len; i++)
        flags |= (uint32_t)pattern_matches(query->focus.items[i], text) << i;
    flags |= any_matches(&query->ignore, text) ? SIEVE_IGNORED : 0;
    flags |= any_matches(&query->hide, text) ? SIEVE_HIDDEN : 0;
    flags |= any_matches(&query->show, text) ? SIEVE_SHOWN : 0;
    flags |= query->show_from && pattern_matches(query->show_from, text) ? SIEVE_SHOW_FROM : 0;
    sieve->matched |= flags;
    return flags;
}

static uint32_t string_flags(struct sieve *sieve, str_id string)
{
    uint16_t *flags = &sieve->flags_of_string[string];
    if (!*flags)
        *flags = (uint16_t)text_flags(sieve, profile_text(sieve->profile, string));
    return *flags;
}

static uint32_t line_flags(struct sieve *sieve, const struct line *line)
{
    const struct function *function = &sieve->profile->functions.items[line->function];
    return string_flags(sieve, function->name ? function->name : function->system_name) |
           string_flags(sieve, function->file);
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

static bool is_dropped(struct sieve *sieve, const struct line *line)
{
    str_id name = sieve->profile->functions.items[line->function].name;
    uint8_t *answer = &sieve->drop_of_string[name];
    if (name && !*answer) {
        AUTO_FREE char *bare = bare_name(profile_text(sieve->profile, name));
        *answer = 1 + (pattern_matches(sieve->drop, bare) &&
                       !(sieve->keep && pattern_matches(sieve->keep, bare)));
    }
    return *answer == 2;
}

// Returns the index of the innermost line that remains.
static uint32_t apply_drop(struct sieve *sieve, const struct line *lines, uint32_t count,
                           struct plan *plan)
{
    for (uint32_t i = count; sieve->drop && i--;) {
        if (is_dropped(sieve, &lines[i])) {
            bool outermost = i == count - 1;
            plan->flags |= SIEVE_DROPS_CALLEES | (outermost ? SIEVE_DROPS_ITSELF : 0);
            return outermost ? 0 : i + 1;
        }
    }
    return 0;
}

// Adds a step to the plan. `own` is what the frame's names matched, and `object` what its mapped
// file did.
static void add_step(struct sieve *sieve, struct plan *plan, struct step step, uint32_t own,
                     uint32_t object)
{
    plan->flags |= (own | object) & (SIEVE_SHOW_FROM - 1);
    if (sieve->query->show.len && !((own | object) & SIEVE_SHOWN))
        return;
    if ((own | object) & SIEVE_HIDDEN) {
        step.frame = 0;
    } else if ((own | object) & SIEVE_SHOW_FROM && !(plan->flags & SIEVE_SHOW_FROM)) {
        // As in pprof, the inlined callers of a match go wherever the location appears.
        plan->flags |= SIEVE_SHOW_FROM;
        sieve->steps.len = plan->first_step;
        plan->step_count = 0;
    }
    vec_push(&sieve->steps, step);
    plan->step_count++;
}

static void keep_outermost(struct sieve *sieve, struct plan *plan)
{
    struct step *steps = sieve->steps.items + plan->first_step;
    for (uint32_t i = 0; i < plan->step_count; i++) {
        bool folds = steps[i].origin == ORIGIN_WRAPPER && sieve->query->native != NATIVE_ALL;
        if (steps[i].frame && !folds)
            plan->step_count = i + 1;
    }
}

static struct plan plan_location(struct sieve *sieve, uint32_t id)
{
    const struct profile *profile = sieve->profile;
    const struct location *location = &profile->locations.items[id];
    const struct line *lines = profile_lines(profile, id);
    struct plan plan = { .first_step = (uint32_t)sieve->steps.len };
    uint32_t object = location->mapping
                          ? string_flags(sieve, profile->mappings.items[location->mapping].file)
                          : 0;
    if (!location->line_count) {
        struct step step = { frame_for_line(sieve->frames, id, NULL), ORIGIN_NATIVE };
        add_step(sieve, &plan, step, 0, object & ~(uint32_t)SIEVE_SHOWN);
    }
    uint32_t innermost = apply_drop(sieve, lines, location->line_count, &plan);
    for (uint32_t i = location->line_count; i--;) {
        struct step step = { frame_for_line(sieve->frames, id, &lines[i]),
                             profile->functions.items[lines[i].function].origin };
        if (i >= innermost)
            add_step(sieve, &plan, step, line_flags(sieve, &lines[i]), object);
    }
    if (sieve->query->no_inlines)
        keep_outermost(sieve, &plan);
    plan.only_frame = plan.step_count == 1 ? sieve->steps.items[plan.first_step].frame : 0;
    return plan;
}

struct plan sieve_label_plan(struct sieve *sieve, const char *key, const char *value)
{
    struct plan plan = { .first_step = (uint32_t)sieve->steps.len };
    struct step step = { frame_for_text(sieve->frames, value, key), ORIGIN_SYNTHETIC };
    add_step(sieve, &plan, step, text_flags(sieve, value) | text_flags(sieve, key), 0);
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

bool sieve_init(struct sieve *sieve, struct frame_table *frames, const struct query *query,
                struct error *error)
{
    const struct profile *profile = frames->selection->profile;
    *sieve = (struct sieve){
        .plans = xcalloc(profile->locations.len, sizeof *sieve->plans),
        .profile = profile,
        .query = query,
        .frames = frames,
        .flags_of_string = xcalloc(profile->strings.texts.len, sizeof(uint16_t)),
        .drop_of_string = xcalloc(profile->strings.texts.len, 1),
    };
    vec_reserve(&sieve->steps, profile->lines.len);
    if (!query->drop_frames &&
        !compile_own(profile, profile->drop_frames, &sieve->profile_drop, error))
        return false;
    if (!query->keep_frames &&
        !compile_own(profile, profile->keep_frames, &sieve->profile_keep, error))
        return false;
    sieve->drop = query->drop_frames ? query->drop_frames : sieve->profile_drop;
    sieve->keep = query->keep_frames ? query->keep_frames : sieve->profile_keep;
    for (uint32_t id = 1; id < profile->locations.len; id++)
        sieve->plans[id] = plan_location(sieve, id);
    return check_patterns(&query->focus, error) && check_patterns(&query->ignore, error) &&
           check_patterns(&query->hide, error) && check_patterns(&query->show, error) &&
           pattern_check(query->show_from, error) && pattern_check(sieve->drop, error) &&
           pattern_check(sieve->keep, error);
}

void sieve_deinit(struct sieve *sieve)
{
    free(sieve->plans);
    vec_free(&sieve->steps);
    free(sieve->flags_of_string);
    free(sieve->drop_of_string);
    pattern_destroy(sieve->profile_drop);
    pattern_destroy(sieve->profile_keep);
}
