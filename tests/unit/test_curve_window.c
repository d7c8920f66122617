// Which points of a stretch of a curve are kept.
#include "base/buffer.h"
#include "profile/curve_window.h"
#include "unit.h"

static void expect_kept(const struct curve_point *points, size_t count, const char *expected)
{
    struct curve_window window = { 0 };
    for (size_t i = 0; i < count; i++)
        curve_window_add(&window, points[i]);
    struct curve_point kept[CURVE_WINDOW_POINTS];
    AUTO_VEC buffer text = { 0 };
    for (size_t i = 0, n = curve_window_close(&window, kept); i < n; i++)
        buffer_printf(&text, "%d:%g ", (int)kept[i].time_ns, kept[i].value);
    assert_string_equal(buffer_text(&text), expected);
    assert_int_equal(curve_window_close(&window, kept), 0);
}

#define EXPECT_KEPT(expected, ...)                     \
    expect_kept((struct curve_point[]){ __VA_ARGS__ }, \
                ARRAY_LEN(((struct curve_point[]){ __VA_ARGS__ })), expected)

TEST(the_extremes_and_the_last_point_stay_in_order_of_time)
{
    EXPECT_KEPT("1:5 ", { 1, 5 });
    EXPECT_KEPT("1:1 3:3 ", { 1, 1 }, { 2, 2 }, { 3, 3 });
    EXPECT_KEPT("2:9 3:1 5:4 ", { 1, 5 }, { 2, 9 }, { 3, 1 }, { 4, 3 }, { 5, 4 });
    EXPECT_KEPT("2:1 3:9 4:4 ", { 1, 5 }, { 2, 1 }, { 3, 9 }, { 4, 4 });
}

TEST(a_peak_that_ends_in_the_same_instant_stays)
{
    EXPECT_KEPT("7:9 7:2 ", { 7, 9 }, { 7, 2 });
    EXPECT_KEPT("7:2 7:9 8:5 ", { 7, 2 }, { 7, 9 }, { 8, 5 });
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_extremes_and_the_last_point_stay_in_order_of_time),
        cmocka_unit_test(a_peak_that_ends_in_the_same_instant_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
