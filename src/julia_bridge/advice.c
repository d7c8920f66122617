#include "julia_bridge/advice.h"

#include "base/text.h"
#include "profile/vocabulary.h"

static const struct {
    const char *code, *sentence;
} rewordings[] = {
    { "no-stacks",
      "No stack was sampled: no thread was seen to spend a sampling period in user code. Lower "
      "sampling_delay, or use wall=true if it mostly waits." },
    { "lost-records",
      "{0} records were lost because the recorder fell behind; their CPU time shows as " FRAME_LOST
      ". Raise sampling_delay, or raise ulimit -l." },
    { "rate-limited",
      "The kernel allows {0} samples a second, not {1}, so the time between them shows "
      "as " FRAME_KERNEL ". Raise sampling_delay, or raise kernel.perf_event_max_sample_rate." },
    { "heap-none-sampled-unpaused", "No allocation was sampled while the recording was not paused. "
                                    "With heap=1, every one of those is seen." },
    { "heap-none-sampled", "No allocation was sampled, with one sample for each {0} bytes on "
                           "average. Use heap=1 to see them all." },
};

char *advice_sentence(struct profile *profile, struct finding_record finding)
{
    for (size_t i = 0; i < ARRAY_LEN(rewordings); i++)
        if (text_equal(rewordings[i].code, profile_text(profile, finding.code)))
            finding.sentence = profile_string(profile, rewordings[i].sentence);
    return finding_sentence(profile, &finding);
}
