#include "web/annotations.h"

#include "base/text.h"
#include "web/api.h"

#include <math.h>

enum {
    LANES = 3 // deeper markers are left out
};

static const struct label *find_label(const struct profile *profile, uint32_t set, const char *key)
{
    return profile_find_label(profile, set, strtab_find(&profile->strings, key));
}

static void identify_label_sets(struct annotations *annotations)
{
    const struct profile *profile = annotations->profile;
    annotations->process_of_set = xcalloc(profile->label_sets.len, sizeof(uint64_t));
    annotations->thread_of_set = xcalloc(profile->label_sets.len, sizeof(uint64_t));
    for (uint32_t set = 0; set < profile->label_sets.len; set++) {
        const struct label *pid = find_label(profile, set, LABEL_PID);
        if (!pid)
            continue;
        const struct label *host = find_label(profile, set, LABEL_HOST);
        const struct label *tid = find_label(profile, set, LABEL_TID);
        uint64_t process = hash_mix(host ? host->text : 0, (uint64_t)pid->number) >> 1;
        annotations->process_of_set[set] = process;
        // What belongs to a whole process shows under its main thread.
        annotations->thread_of_set[set] = hash_mix(process, (uint64_t)(tid ?: pid)->number) >> 1;
    }
}

struct annotations annotations_create(const struct profile *profile)
{
    struct annotations annotations = { .profile = profile };
    identify_label_sets(&annotations);
    vec_for_each (marker, &profile->attached.markers) {
        if (marker->kind == MARKER_PAUSE)
            continue;
        u64_map_slot(&annotations.marked, annotations.process_of_set[marker->label_set]);
        u64_map_slot(&annotations.marked, annotations.thread_of_set[marker->label_set]);
    }
    struct u64_map seen = { 0 };
    vec_for_each (point, &profile->attached.counters) {
        if (point->unit && text_starts_with(profile_text(profile, point->name), COUNTER_RSS_PART))
            continue; // the memory view draws those
        struct curve curve = { annotations.process_of_set[point->label_set], point->name,
                               point->unit };
        if (!(*u64_map_slot(&seen, hash_mix(curve.process, curve.name) >> 1))++)
            vec_push(&annotations.curves, curve);
    }
    u64_map_deinit(&seen);
    return annotations;
}

void annotations_deinit(struct annotations *annotations)
{
    free(annotations->process_of_set);
    free(annotations->thread_of_set);
    u64_map_deinit(&annotations->marked);
    vec_free(&annotations->curves);
}

// In bins from the window's start.
static double position(const struct time_window *window, double time_ns)
{
    return (time_ns - (double)window->from_ns) / (double)window->bin_ns;
}

static bool owns(const struct annotations *annotations, uint64_t owner, const struct marker *marker)
{
    if (marker->kind == MARKER_PAUSE)
        return owner == 0;
    return annotations->process_of_set[marker->label_set] == owner ||
           annotations->thread_of_set[marker->label_set] == owner;
}

static int compare_markers(const void *a, const void *b)
{
    const struct marker *left = a, *right = b;
    return COMPARE(left->start_ns, right->start_ns)
               ?: COMPARE(right->duration_ns, left->duration_ns);
}

static json_t *marker_json(const struct profile *profile, const struct marker *marker, size_t lane)
{
    static const char *const kinds[] = { "instant", "region", "frame", "pause" };
    return json_pack("{so ss sI sI sI}", "name", api_text(profile_text(profile, marker->name)),
                     "kind", kinds[marker->kind < ARRAY_LEN(kinds) ? marker->kind : MARKER_REGION],
                     "start_ns", json_int(marker->start_ns), "duration_ns",
                     json_int(marker->duration_ns), "depth", json_int(lane));
}

json_t *annotations_markers(const struct annotations *annotations, uint64_t owner,
                            const struct time_window *window)
{
    AUTO_VEC VEC(struct marker) visible = { 0 };
    vec_for_each (marker, &annotations->profile->attached.markers)
        if (owns(annotations, owner, marker) &&
            position(window, (double)marker->start_ns) <= (double)window->bins &&
            position(window, (double)marker->start_ns + (double)marker->duration_ns) >= 0)
            vec_push(&visible, *marker);
    vec_sort(&visible, compare_markers);

    // Instants have a lane of their own after the others.
    double busy_until[LANES + 1], drawn_until[LANES + 1];
    for (size_t lane = 0; lane <= LANES; lane++)
        busy_until[lane] = drawn_until[lane] = -INFINITY;
    json_t *markers = json_array();
    vec_for_each (marker, &visible) {
        double start = position(window, (double)marker->start_ns);
        double end = position(window, (double)marker->start_ns + (double)marker->duration_ns);
        size_t lane = marker->kind == MARKER_INSTANT ? LANES : 0;
        while (lane < LANES && busy_until[lane] > start)
            lane++;
        if (lane == LANES && marker->kind != MARKER_INSTANT)
            continue;
        busy_until[lane] = end;
        if (end < drawn_until[lane])
            continue;
        drawn_until[lane] = end + 1;
        json_array_append_new(markers, marker_json(annotations->profile, marker, lane % LANES));
    }
    return markers;
}

static int compare_points(const void *a, const void *b)
{
    return COMPARE(((const struct counter_point *)a)->time_ns,
                   ((const struct counter_point *)b)->time_ns);
}

// When the curve's process ended, or else the curve's last point.
static int64_t curve_end_ns(const struct annotations *annotations, const struct curve *curve,
                            int64_t last_point_ns)
{
    int64_t end_ns = last_point_ns;
    vec_for_each (process, &annotations->profile->attached.processes)
        if (annotations->process_of_set[process->label_set] == curve->process)
            end_ns = MAX(end_ns, process->end_ns);
    return end_ns;
}

json_t *annotations_curve(const struct annotations *annotations, const struct curve *curve,
                          const struct time_window *window)
{
    const struct profile *profile = annotations->profile;
    AUTO_VEC VEC(struct counter_point) points = { 0 };
    double peak = 0, least = 0;
    vec_for_each (point, &profile->attached.counters) {
        if (point->name != curve->name || !isfinite(point->value) ||
            annotations->process_of_set[point->label_set] != curve->process)
            continue;
        vec_push(&points, *point);
        peak = fmax(peak, point->value);
        least = fmin(least, point->value);
    }
    vec_sort(&points, compare_points);
    int64_t end_ns = curve_end_ns(annotations, curve, points.len ? vec_last(&points).time_ns : 0);
    json_t *values = json_array();
    size_t next = 0;
    for (size_t bin = 0; bin < window->bins; bin++) {
        double value = NAN;
        for (; next < points.len; next++) {
            double at = position(window, (double)points.items[next].time_ns);
            if (at >= (double)bin + 1)
                break;
            if (at >= (double)bin)
                value = fmax(value, points.items[next].value);
        }
        if (isnan(value) && next && position(window, (double)end_ns) >= (double)bin)
            value = points.items[next - 1].value;
        json_array_append_new(values, isnan(value) ? json_null() : json_real(value));
    }
    return json_pack("{so so sf sf so}", "name", api_text(profile_text(profile, curve->name)),
                     "unit", api_text(profile_text(profile, curve->unit)), "peak", peak, "least",
                     least, "values", values);
}
