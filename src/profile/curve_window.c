#include "profile/curve_window.h"

void curve_window_add(struct curve_window *window, struct curve_point point)
{
    if (!window->is_open || point.value < window->low.value) {
        window->low = point;
        window->rises = false;
    }
    if (!window->is_open || point.value > window->high.value) {
        window->high = point;
        window->rises = true;
    }
    window->last = point;
    window->is_open = true;
}

static bool same_point(struct curve_point a, struct curve_point b)
{
    return a.time_ns == b.time_ns && !(a.value < b.value || a.value > b.value);
}

size_t curve_window_close(struct curve_window *window, struct curve_point kept[CURVE_WINDOW_POINTS])
{
    if (!window->is_open)
        return 0;
    window->is_open = false;
    struct curve_point first = window->rises ? window->low : window->high;
    struct curve_point second = window->rises ? window->high : window->low;
    size_t count = 0;
    if (!same_point(first, second) && !same_point(first, window->last))
        kept[count++] = first;
    if (!same_point(second, window->last))
        kept[count++] = second;
    kept[count++] = window->last;
    return count;
}
