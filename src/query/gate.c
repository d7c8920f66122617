#include "query/gate.h"

static struct gate judge_change(const struct diff *diff, double limit_percent, uint32_t frame,
                                int64_t change, const struct noise *noise)
{
    double old = MAX((double)value_magnitude(diff->selected[DIFF_OLD]), 1);
    struct gate gate = { GATE_PASSED, frame, 100 * (double)change / old,
                         100 * noise->margin / old };
    if (gate.growth_percent > limit_percent)
        gate.outcome = is_noise(noise, change) ? GATE_NOISE : GATE_GREW;
    return gate;
}

struct gate gate_judge(const struct diff *diff, double limit_percent, bool each_row, bool by_cum)
{
    if (diff->faults.len)
        return (struct gate){ .outcome = GATE_UNSOUND };
    struct gate worst =
        judge_change(diff, limit_percent, 0, diff_change(diff->selected), &diff->noise);
    for (size_t i = 0; each_row && i < diff->rows.len; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        struct gate gate = judge_change(diff, limit_percent, row->frame,
                                        diff_change(by_cum ? row->cum : row->flat),
                                        by_cum ? &row->cum_noise : &row->flat_noise);
        if (gate.outcome > worst.outcome ||
            (gate.outcome == worst.outcome && gate.growth_percent > worst.growth_percent))
            worst = gate;
    }
    return worst;
}
