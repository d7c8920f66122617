// A rule of `auger explain`: one file of rules/, listed in rules.def. And what rules share.
#pragma once

#include "findings/inquiry.h"
#include "os/clock.h"
#include "query/units.h"

// Less than this is never worth a finding, and is too few samples to be sure of.
#define LEAST_NS (100 * NS_PER_MS)

#define WHOLE_CPU "CPU time"
#define WHOLE_RUN "the run"

// What a profile must hold for a rule to be tried.
enum need {
    NEEDS_CPU,
    NEEDS_TIMELINE,
    NEEDS_CPU_COUNT,
    NEEDS_WALL,
    NEEDS_HEAP,
};

struct rule {
    const char *code;
    enum need need;
    void (*apply)(struct inquiry *inquiry);
};

// What a rule concludes.
struct verdict {
    uint32_t place;
    int64_t value, total;
    const char *unit;         // NULL for nanoseconds
    const char *whole;        // what `total` is; NULL for WHOLE_CPU
    int64_t saving;           // of `total`; 0 for as much as `value`
    const char *topic;        // for runtimes_advice; NULL for the rule's code
    const char *advice;       // for code whose language has none of its own
    struct evidence evidence; // without a metric, of CPU time
};

// Adds a diagnosis. The format gives its text.
void conclude(struct inquiry *inquiry, struct verdict verdict, const char *format, ...)
    PRINTF_LIKE(3, 4);
// The first diagnosis with that code, or NULL. Valid until the next is added.
const struct diagnosis *concluded(const struct inquiry *inquiry, const char *code);
void add_note(struct inquiry *inquiry, const char *format, ...) PRINTF_LIKE(2, 3);

#define TIME_TEXT(ns) amount_format(ns, UNIT_NANOSECONDS).text

// Whether the amount is worth a finding, and at least that percentage of the total.
static inline bool stands_out(int64_t ns, int64_t total_ns, int percent)
{
    return ns >= LEAST_NS && value_percent(ns, total_ns) >= percent;
}
