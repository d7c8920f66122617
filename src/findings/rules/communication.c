// Sending, receiving and waiting for messages, less the waiting that an imbalance explains.
#include "findings/hotspots.h"

enum {
    LEAST_PERCENT = 25
};

static void apply(struct inquiry *inquiry)
{
    double all_ns = (double)ledger_sum(&inquiry->cpu, COST_COMMUNICATION);
    int64_t value = (int64_t)MAX(all_ns - inquiry->straggling_ns, 0);
    // The other end of a remote call runs none of the user's code, so one finding tells of both.
    AUTO_FREE int64_t *costs = costs_by_place(inquiry, &inquiry->cpu, COST_COMMUNICATION);
    uint32_t place = costliest_place(inquiry, costs);
    if (!place || !stands_out(value, inquiry->cpu.total, LEAST_PERCENT))
        return;
    bool has_ranks = strtab_find(&inquiry->profile->strings, LABEL_RANK);
    conclude(
        inquiry,
        (struct verdict){ .place = place,
                          .value = value,
                          .total = inquiry->cpu.total,
                          .advice = "Send fewer, larger messages, or overlap them with "
                                    "computing through non-blocking calls.",
                          .evidence = { .kind = has_ranks ? EVIDENCE_RANKS : EVIDENCE_SOURCE } },
        "Processes spend %s on exchanging messages and polling for them, most of all here%s.",
        TIME_TEXT(value), inquiry->straggling_ns > 0 ? ", besides waiting for the slowest" : "");
}

const struct rule communication_rule = { "communication", NEEDS_CPU, apply };
