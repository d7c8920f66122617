#include "record/quality.h"

#include <inttypes.h>

void quality_add_warnings(struct profile *profile)
{
    int64_t stacks = profile_tally(profile, TALLY_STACKS),
            lost = profile_tally(profile, TALLY_LOST);
    int64_t truncated = profile_tally(profile, TALLY_TRUNCATED),
            unnamed = profile_tally(profile, TALLY_UNNAMED);
    if (!stacks && !profile->attached.warnings.len)
        profile_warn(profile,
                     "No stack was sampled: the program spent less than one sampling period in "
                     "user code. Raise --rate, or use --wall if it mostly waits.");
    if (lost)
        profile_warn(profile,
                     "%" PRId64 " records were lost because the recorder fell behind; their CPU "
                                "time shows as " FRAME_LOST ". Lower --rate, or raise ulimit -l.",
                     lost);
    if (truncated * 100 > stacks && truncated > 5)
        profile_warn(profile,
                     "%.1f%% of stacks did not reach their root and end in " FRAME_TRUNCATED
                     ", so their outer callers' totals are too low. The usual causes are stacks "
                     "over 64 KB deep that change quickly, and code without unwind tables.",
                     100.0 * (double)truncated / (double)stacks);
    if (unnamed * 20 > stacks && unnamed > 5)
        profile_warn(profile,
                     "%.1f%% of samples are in code without symbols, shown as library+offset. "
                     "Install its debug symbols, or have its JIT publish its code.",
                     100.0 * (double)unnamed / (double)stacks);
}
