// When a ledger's charges were incurred.
#pragma once

#include "findings/inquiry.h"

// A tick of the timeline, cut to the query's range.
struct spell {
    int64_t from_ns, to_ns, value;
    struct charge *charge;
};

typedef VEC(struct spell) spell_vec;

// In order of their start.
spell_vec spells_of(const struct inquiry *inquiry, const struct ledger *ledger);

struct period {
    int64_t from_ns, to_ns;
};

static inline int64_t period_length(struct period period)
{
    return period.to_ns - period.from_ns;
}

// `{0}` is an empty period.
static inline void period_widen(struct period *period, const struct spell *spell)
{
    period->from_ns = period->to_ns ? MIN(period->from_ns, spell->from_ns) : spell->from_ns;
    period->to_ns = MAX(period->to_ns, spell->to_ns);
}

struct period tick_period(const struct profile *profile, const struct tick *tick);
// From the first spell's start to the last end.
struct period spells_period(const spell_vec *spells);
