#include "features/regions/annotations.h"

#include "os/clock.h"
#include "record/builder.h"
#include "record/post.h"

enum {
    SERIES_STEP = 5000,
    SET_STEP = 50000,
    FREE_STEPS = 2,
    LAST_STEP = 30,
    MOST_IN_SET = 1000000
};
#define FIRST_GAP_NS NS_PER_MS

static const struct finding_kind timeline_thinned = {
    "timeline-thinned", SEVERITY_WARNING,
    "The timeline shows {0} of {1} {subject}, thinned to keep the profile small. Samples, labels "
    "and totals are not affected."
};

bool thinning_keep(struct timeline_budget *set, struct thinning *series, int64_t end_ns)
{
    if (set->kept >= MOST_IN_SET)
        return false;
    int64_t steps = ++series->kept / SERIES_STEP + ++set->kept / SET_STEP - FREE_STEPS;
    series->gap_ns = steps < 0 ? 0 : FIRST_GAP_NS << MIN(steps, LAST_STEP);
    series->next_ns = end_ns + series->gap_ns;
    return true;
}

void annotations_report_thinning(const struct timeline_budget *set, struct profile *profile,
                                 const char *what)
{
    if (set->kept >= set->offered)
        return;
    profile_add_tally(profile, TALLY_THINNED, set->offered - set->kept);
    profile_add_finding(profile, (struct finding){ .kind = &timeline_thinned,
                                                   .subject = what,
                                                   .amounts = { set->kept, set->offered } });
}

static uint32_t labels_of(struct builder *builder, struct owner owner)
{
    owner.region = NULL;
    return owner.pid ? builder_labels(builder, &owner, 0) : 0;
}

static void apply_marker(struct builder *builder, const struct note *note)
{
    const struct timed_marker *marker = note_payload(note);
    vec_push(&builder->profile->attached.markers,
             (struct marker){ .start_ns = MAX(builder_time(builder, marker->start_ns), 0),
                              .duration_ns = marker->end_ns - marker->start_ns,
                              .name = profile_string(builder->profile, marker->name),
                              .kind = marker->kind,
                              .label_set = labels_of(builder, note->owner) });
}

void annotations_post_marker(struct tracker *tracker, struct owner owner,
                             struct timed_marker marker)
{
    post_note(tracker, (struct note){ .apply = apply_marker, .owner = owner }, NULL, &marker,
              sizeof marker);
}

static void apply_point(struct builder *builder, const struct note *note)
{
    vec_push(&builder->profile->attached.counters,
             (struct counter_point){ .time_ns = builder_time(builder, note->time_ns),
                                     .value = *(const double *)note_payload(note),
                                     .name = profile_string(builder->profile, note->context),
                                     .label_set = labels_of(builder, note->owner) });
}

static void post_point(struct tracker *tracker, const struct counter_curve *curve,
                       struct curve_point point)
{
    post_note(tracker,
              (struct note){ .apply = apply_point,
                             .context = (void *)curve->name,
                             .owner = curve->owner,
                             .time_ns = point.time_ns },
              NULL, &point.value, sizeof point.value);
}

// Returns how many came before the last.
static int64_t post_held(struct tracker *tracker, struct counter_curve *curve)
{
    struct curve_point points[CURVE_WINDOW_POINTS];
    size_t count = curve_window_close(&curve->held, points);
    for (size_t i = 0; i < count; i++)
        post_point(tracker, curve, points[i]);
    return (int64_t)count - 1;
}

void curve_add(struct timeline_budget *set, struct tracker *tracker, struct counter_curve *curve,
               struct curve_point point)
{
    // What is held lasted through a quiet spell, so it has to show.
    if (point.time_ns - curve->held.last.time_ns >= curve->thinning.gap_ns)
        curve_flush(set, tracker, curve);
    curve_window_add(&curve->held, point);
    if (thinning_admits(set, &curve->thinning, point.time_ns, point.time_ns))
        set->kept += post_held(tracker, curve);
}

void curve_flush(struct timeline_budget *set, struct tracker *tracker, struct counter_curve *curve)
{
    if (curve->held.is_open && thinning_keep(set, &curve->thinning, curve->held.last.time_ns))
        set->kept += post_held(tracker, curve);
}
