// Adds charges up by line and by function. Only unclaimed ones count.
#pragma once

#include "findings/rule.h"

// A function of the user's, at its costliest line.
struct hotspot {
    uint32_t place;
    int64_t value; // of the whole function
};

typedef VEC(struct hotspot) hotspot_vec;

// The caller frees these, which are indexed by place.
int64_t *costs_by_place(const struct inquiry *inquiry, const struct ledger *ledger, unsigned costs);
// Each function's sum is at its `routine`.
int64_t *sums_by_routine(const struct inquiry *inquiry, const int64_t *by_place);

int64_t ledger_sum(const struct ledger *ledger, unsigned costs);
// The place with the most, or 0 if none has any.
uint32_t costliest_place(const struct inquiry *inquiry, const int64_t *by_place);
// The same in one routine, or with 0 in all. Code that the compiler gave no line comes last.
uint32_t costliest_line(const struct inquiry *inquiry, const int64_t *by_place, uint32_t routine);

// Nothing unless all the user's places together stand out by `percent` of the total. Then the
// costliest function, if it has a quarter of that, and up to two more that have half.
hotspot_vec hotspots_find(const struct inquiry *inquiry, const int64_t *by_place, int64_t total,
                          int percent);

// Whether most of those costs in the function of `place` arise inside a package that it calls.
bool is_in_package(const struct inquiry *inquiry, const struct ledger *ledger, uint32_t place,
                   unsigned costs);

// Claims those costs in the function of `place`, in every ledger of time.
void claim_routine(struct inquiry *inquiry, uint32_t place, unsigned costs);
void claim_everywhere(struct inquiry *inquiry, unsigned costs);

// Adds up amounts by name.
struct poll {
    struct u64_map votes; // by str_id
    str_id winner;
    int64_t winning, total;
};

// A name of 0 adds to the total alone.
void poll_add(struct poll *poll, str_id name, int64_t amount);
void poll_deinit(struct poll *poll);
#define AUTO_POLL CLEANUP(poll_deinit)

// Polls a label over those costs in the function of `place`.
struct poll poll_label(const struct inquiry *inquiry, const struct ledger *ledger, uint32_t place,
                       unsigned costs, const char *key);
