#include "features/heap/curve.h"

#include "os/clock.h"

#define SHORTEST_WINDOW_NS (10 * NS_PER_MS)

enum {
    WINDOWS_SO_FAR = 200 // a window is at least this fraction of the time that has passed
};

struct byte_curve byte_curve_named(struct profile *profile, const char *name)
{
    return (struct byte_curve){ .counter = { .name = profile_string(profile, name),
                                             .unit = profile_string(profile, UNIT_BYTES) } };
}

void byte_curve_flush(struct profile *profile, struct byte_curve *curve)
{
    struct curve_point points[CURVE_WINDOW_POINTS];
    size_t count = curve_window_close(&curve->window, points);
    for (size_t i = 0; i < count; i++) {
        curve->counter.time_ns = points[i].time_ns;
        curve->counter.value = points[i].value;
        vec_push(&profile->attached.counters, curve->counter);
    }
}

static bool window_is_over(const struct byte_curve *curve, int64_t time_ns)
{
    return time_ns - curve->window_start_ns >= MAX(SHORTEST_WINDOW_NS, time_ns / WINDOWS_SO_FAR);
}

void byte_curve_extend(struct profile *profile, struct byte_curve *curve, int64_t time_ns,
                       int64_t bytes)
{
    if (window_is_over(curve, time_ns))
        byte_curve_flush(profile, curve);
    if (!curve->window.is_open)
        curve->window_start_ns = time_ns;
    curve_window_add(&curve->window, (struct curve_point){ MAX(time_ns, curve->window.last.time_ns),
                                                           (double)bytes });
}

void byte_curve_settle(struct profile *profile, struct byte_curve *curve)
{
    if (window_is_over(curve, profile->duration_ns))
        byte_curve_flush(profile, curve);
}
