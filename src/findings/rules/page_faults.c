// Lines that touch fresh memory, with the calls that map and unmap it.
#include "findings/hotspots.h"

enum {
    LEAST_PERCENT = 20
};

static void apply(struct inquiry *inquiry)
{
    AUTO_FREE int64_t *costs = costs_by_place(inquiry, &inquiry->cpu, COST_PAGE_FAULT);
    double faults_ns = (double)ledger_sum(&inquiry->cpu, COST_PAGE_FAULT);
    double mapping_ns = (double)ledger_sum(&inquiry->cpu, COST_MAPPING);
    // Giving a page back costs something only if it was touched. Mapping that takes far longer
    // than the faults is left to the rule for system calls.
    bool with_mapping = mapping_ns <= 2 * faults_ns;
    double scale = with_mapping && faults_ns > 0 ? 1 + mapping_ns / faults_ns : 1;
    for (size_t place = 1; place < inquiry->places.len; place++)
        costs[place] = (int64_t)((double)costs[place] * scale);
    AUTO_VEC hotspot_vec hotspots =
        hotspots_find(inquiry, costs, inquiry->cpu.total, LEAST_PERCENT);
    vec_for_each (hotspot, &hotspots)
        conclude(inquiry,
                 (struct verdict){
                     .place = hotspot->place,
                     .value = hotspot->value,
                     .total = inquiry->cpu.total,
                     .advice = "Keep one buffer and reuse it, instead of getting a new one each "
                               "time. If it is filled only once, ask for huge pages with "
                               "madvise(MADV_HUGEPAGE)." },
                 "This code touches memory for the first time, and the kernel spends %s "
                 "supplying its pages%s.",
                 TIME_TEXT(hotspot->value), scale > 1.05 ? " and taking them back" : "");
    if (hotspots.len && with_mapping)
        claim_everywhere(inquiry, COST_MAPPING);
}

const struct rule page_faults_rule = { "page-faults", NEEDS_CPU, apply };
