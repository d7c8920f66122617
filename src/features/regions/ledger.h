// The running totals of a recording's regions: how often and how long each name was open, and which
// calls went wrong. The tracker's thread keeps them, and posts them to the builder's now and then.
#pragma once

#include "features/regions/annotations.h"
#include "record/tracker.h"

struct region_name {
    const char *text;        // interned
    int64_t count, total_ns; // not yet posted
    struct thinning markers;
};

struct open_region {
    struct region_name *name;
    int64_t start_ns;
    int64_t paused_before_ns; // the ledger's, at the start
};

// What went wrong with the program's calls, and one name that it happened to.
struct region_fault {
    int64_t count;
    const char *example;
};

// What the recording could not hold.
struct region_losses {
    int64_t calls;                // that the agent could not deliver
    struct region_fault too_many; // regions open at once
    bool out_of_names;
};

struct region_ledger {
    struct tracker *tracker;
    struct u64_map names; // by interned text
    VEC(struct region_name *) unposted;
    struct timeline_budget markers, points;
    int64_t paused_ns, flipped_ns; // the time spent paused up to the last pause or resume
    struct region_fault unbalanced, unended;
    struct region_losses losses;
};

void region_ledger_deinit(struct region_ledger *ledger);
struct region_name *region_ledger_name(struct region_ledger *ledger, const char *text);
// Just before the tracker's `paused` flips.
void region_ledger_flip(struct region_ledger *ledger, int64_t time_ns);

static inline int64_t region_ledger_paused_before(const struct region_ledger *ledger,
                                                  int64_t time_ns)
{
    return ledger->paused_ns + (ledger->tracker->paused ? time_ns - ledger->flipped_ns : 0);
}

static inline void region_ledger_open(const struct region_ledger *ledger, struct region_name *name,
                                      int64_t time_ns, struct open_region *region)
{
    region->name = name;
    region->start_ns = time_ns;
    region->paused_before_ns = region_ledger_paused_before(ledger, time_ns);
}

// Books the part of a region that lay outside pauses. One wholly inside a pause does not count.
void region_ledger_close(struct region_ledger *ledger, const struct open_region *region,
                         enum marker_kind kind, const struct owner *owner, int64_t end_ns);
void region_ledger_mark(struct region_ledger *ledger, struct region_name *name,
                        const struct owner *owner, int64_t time_ns);

static inline void region_fault_add(struct region_fault *fault, const char *example)
{
    if (!fault->count++)
        fault->example = example;
}

void region_ledger_post_totals(struct region_ledger *ledger);
// Lets checkpoints say what has been lost so far.
void region_ledger_post_losses(struct region_ledger *ledger);
// Once the tracker is done.
void region_ledger_add_findings(const struct region_ledger *ledger, struct profile *profile);
