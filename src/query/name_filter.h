// What the filters on names do to each location, worked out once so that stacks need only look.
#pragma once

#include "query/frames.h"

// The low bits are one for each focus pattern.
enum sieve_flag {
    SIEVE_IGNORED = 1 << QUERY_MAX_FOCUS,
    SIEVE_SHOW_FROM = SIEVE_IGNORED << 1,
    SIEVE_DROPS_CALLEES = SIEVE_IGNORED << 2,
    SIEVE_DROPS_ITSELF = SIEVE_IGNORED << 3,
    SIEVE_HIDDEN = SIEVE_IGNORED << 4,
    SIEVE_SHOWN = SIEVE_IGNORED << 5,
    SIEVE_KNOWN = SIEVE_IGNORED << 6,
};

// A frame that remains of a location. A hidden one is frame 0, as folding still needs its origin.
struct step {
    uint32_t frame, origin;
};

struct plan {
    uint32_t first_step, step_count; // outermost first
    uint32_t flags;
    uint32_t only_frame; // a short cut: that of its one step, or 0
};

struct sieve {
    struct plan *plans; // by location
    VEC(struct step) steps;
    uint32_t matched; // the flags that any name gave

    const struct profile *profile;
    const struct query *query;
    struct frame_table *frames;
    uint16_t *flags_of_string;
    uint8_t *drop_of_string;
    const struct pattern *drop, *keep;
    struct pattern *profile_drop, *profile_keep;
};

// Call sieve_deinit even after a failure.
bool sieve_init(struct sieve *sieve, struct frame_table *frames, const struct query *query,
                struct error *error);
void sieve_deinit(struct sieve *sieve);

// The plan of a frame made from a label. As in pprof, filters see the key as its file.
struct plan sieve_label_plan(struct sieve *sieve, const char *key, const char *value);
