// Thins a counter's curve. Of a stretch of points it keeps the lowest, the highest and the last, so
// no peak is lost. Its owner decides where a stretch ends.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct curve_point {
    int64_t time_ns;
    double value;
};

// `{0}` is an empty one.
struct curve_window {
    bool is_open; // it holds points
    bool rises;   // the highest came after the lowest
    struct curve_point low, high, last;
};

enum {
    CURVE_WINDOW_POINTS = 3
};

// Points come in order of time.
void curve_window_add(struct curve_window *window, struct curve_point point);
// Empties it. Returns how many points it has put in `kept`, in order of time.
size_t curve_window_close(struct curve_window *window,
                          struct curve_point kept[CURVE_WINDOW_POINTS]);
