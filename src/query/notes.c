#include "query/notes.h"

#include "base/text.h"
#include "query/events.h"
#include "query/groups.h"
#include "query/tracks.h"
#include "query/units.h"

#define NOTE(selection, ...) vec_push(&(selection)->notes, xasprintf(__VA_ARGS__))

#define NOTE_UNMATCHED(selection, ...) add_unmatched(selection, xasprintf(__VA_ARGS__))

static void add_unmatched(struct selection *selection, char *note)
{
    vec_push(&selection->notes, note);
    vec_push(&selection->unmatched, xstrdup(note));
}

static void note_unmatched(struct selection *selection, const struct name_filter *filter,
                           const char *option, const struct pattern *pattern, bool of_names)
{
    if (pattern && !name_filter_has_matched(filter, pattern))
        NOTE_UNMATCHED(selection, "--%s '%s' matches no %s.", option, pattern_source(pattern),
                       of_names ? "function's whole name" : "function, source file or library");
}

static void note_unmatched_patterns(struct selection *selection, const struct name_filter *filter)
{
    const struct query *query = filter->query;
    const struct {
        const char *option;
        const pattern_vec *patterns;
    } lists[] = { { "focus", &query->focus },
                  { "ignore", &query->ignore },
                  { "hide", &query->hide },
                  { "show", &query->show } };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        vec_for_each (pattern, lists[i].patterns)
            note_unmatched(selection, filter, lists[i].option, *pattern, false);
    note_unmatched(selection, filter, "show-from", query->show_from, false);
    note_unmatched(selection, filter, "drop-frames", query->drop_frames, true);
    if (query->keep_frames && !name_filter_has_matched(filter, query->keep_frames))
        NOTE_UNMATCHED(selection, "--keep-frames '%s' matches no function that would be dropped.",
                       pattern_source(query->keep_frames));
    if (query->type_frames && !strtab_find(&selection->profile->strings, LABEL_TYPE))
        NOTE_UNMATCHED(selection, "--type-frames adds nothing, as no sample has a type.");
}

static void note_mine(struct selection *selection, const struct name_filter *filter)
{
    vec_for_each (path, &filter->mine.unmatched_paths)
        NOTE_UNMATCHED(
            selection,
            "--mine '%s' matches no source file or binary; 'auger top --files' lists them.", *path);
    if (!filter->mine.any && !filter->mine.unmatched_paths.len)
        NOTE_UNMATCHED(selection,
                       "No sampled code is known to be yours; --mine=PATH says where it is.");
}

static void note_unmatched_tags(struct selection *selection, const tag_filter_vec *filters)
{
    size_t count = selection->profile->label_sets.len;
    AUTO_FREE bool *matches = xcalloc(count, 1);
    struct error unused;
    vec_for_each (filter, filters)
        if (tag_filter_apply(*filter, selection->profile, matches, &unused) &&
            !memchr(matches, true, count))
            NOTE_UNMATCHED(selection, "No sample has the tag '%s'; 'auger tags' lists the tags.",
                           tag_filter_source(*filter));
}

static void note_empty_metric(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO_VEC buffer others = { 0 };
    for (uint32_t metric = 0; metric < profile->metrics.len; metric++) {
        bool any = false;
        for (uint32_t sample = 0; sample < profile->samples.len && !any; sample++)
            any = profile_values(profile, sample)[metric];
        if (any)
            buffer_printf(&others, "%s%s", others.len ? ", " : "",
                          profile_text(profile, profile->metrics.items[metric].name));
    }
    if (others.len)
        NOTE(selection, "The metric '%s' is 0 in every sample. --metric can choose %s.",
             selection->metric_name, buffer_text(&others));
    else
        NOTE(selection, "The profile has no samples.");
}

static void note_why_empty(struct selection *selection, const struct query *query,
                           size_t candidates)
{
    const struct profile *profile = selection->profile;
    bool has_values = false;
    for (uint32_t sample = 0; sample < profile->samples.len && !has_values; sample++)
        has_values = profile_values(profile, sample)[selection->metric];
    if (!has_values) {
        note_empty_metric(selection);
        return;
    }
    note_unmatched_tags(selection, &query->tags);
    if (selection->notes.len)
        return;
    if (query->timed && !candidates)
        NOTE(selection, "No sample passes the filters in that time range. The profile lasts %s.",
             amount_format(profile_end_ns(profile), UNIT_NANOSECONDS).text);
    else if (!selection->hidden_idle || candidates)
        NOTE(selection, "No sample passes all of the filters.");
}

// Focus sees whole stacks, so that `--focus gc` shows the managed lines that caused collections.
static void note_folded_focus(struct selection *selection, const struct query *query)
{
    if (!query->focus.len || !selection->has_folded)
        return;
    AUTO_FREE bool *shown = xcalloc(selection->frames.len, 1);
    vec_for_each (node, &selection->nodes)
        shown[node->frame] = true;
    for (size_t i = 0; selection->totals && i < selection->frames.len; i++)
        shown[i] = selection->totals[i].cum;
    vec_for_each (pattern, &query->focus) {
        bool visible = false;
        for (size_t i = 1; i < selection->frames.len && !visible; i++) {
            const struct frame *frame = &selection->frames.items[i];
            visible = shown[i] && (frame_name_matches(frame, *pattern) ||
                                   pattern_matches(*pattern, frame->file) ||
                                   pattern_matches(*pattern, frame->object));
        }
        if (!visible && !query->hide.len && !query->show.len && !query->show_from)
            NOTE(selection, "Frames that match '%s' count as their callers; --native shows them.",
                 pattern_source(*pattern));
    }
}

// A fact with the key "note:METRIC,METRIC" says what those metrics leave out.
static void note_metric_limits(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO_FREE char *wanted = xasprintf(",%s,", selection->metric_name);
    vec_for_each (fact, &profile->attached.facts) {
        const char *key = profile_text(profile, fact->key);
        if (!text_starts_with(key, FACT_NOTE_PREFIX))
            continue;
        AUTO_FREE char *metrics = xasprintf(",%s,", key + strlen(FACT_NOTE_PREFIX));
        if (strstr(metrics, wanted))
            NOTE(selection, "%s", profile_text(profile, fact->text));
    }
}

// A thread with nothing to run stays on the stack of its last task, which then seems to be the one
// that holds things up.
void note_other_tasks(struct selection *selection)
{
    enum {
        NOTABLE_SHARE_DIVISOR = 10
    };
    if (!text_equal(selection->metric_name, METRIC_WALL) ||
        profile_find_metric(selection->profile, METRIC_TASK_WALL) < 0)
        return;
    AUTO_FREE int64_t *totals = category_totals(selection);
    for (size_t i = 0; i < selection->categories.len; i++) {
        const char *category = selection->categories.items[i];
        if ((text_equal(category, CATEGORY_WAIT_CHANNEL) ||
             text_equal(category, CATEGORY_WAIT_TASK)) &&
            totals[i] > selection->selected / NOTABLE_SHARE_DIVISOR) {
            NOTE(selection,
                 "A thread shows the wait of only its last task; --metric " METRIC_TASK_WALL
                 " shows every task's.");
            return;
        }
    }
}

void add_notes(struct selection *selection, const struct name_filter *filter, size_t candidates)
{
    if (selection->profile->samples.len) {
        note_unmatched_patterns(selection, filter);
        note_unmatched_tags(selection, &filter->query->ignored_tags);
    }
    if (selection->entries.len)
        note_folded_focus(selection, filter->query);
    else
        note_why_empty(selection, filter->query, candidates);
    if (filter->query->only_mine && selection->profile->samples.len)
        note_mine(selection, filter);
    note_metric_limits(selection);
    if (event_is_scaled(selection->profile, selection->metric_name))
        NOTE(selection, "These values are scaled up from a part of the time.");
    if (selection->hidden_idle)
        NOTE(selection, "%s of idle threads is hidden; --idle shows it.",
             amount_format(selection->hidden_idle, selection->unit).text);
}
