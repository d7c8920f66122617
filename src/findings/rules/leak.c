// Lines whose allocations stay live, and grow steadily until the end.
#include "base/text.h"
#include "findings/hotspots.h"
#include "query/keepers.h"

enum {
    LEAST_BYTES = 8 << 20,
    LEAST_LET_GO_BYTES = 64 << 20, // less may be old garbage that no full collection has met
    LEAST_PERCENT = 10,
    MOST_LEAKS = 3,
};

struct leak {
    const struct keeper *keeper;
    int64_t bytes, total;
};

static void tell(struct inquiry *inquiry, struct leak leak, uint32_t place)
{
    const struct keeper *keeper = leak.keeper;
    AUTO_VEC buffer what = { 0 };
    if (keeper->type)
        buffer_printf(&what, ", chiefly %.100s", keeper->type);
    if (keeper->holder && !text_equal(keeper->holder, HOLDER_UNKNOWN))
        buffer_printf(&what, ", held by %.100s", keeper->holder);
    conclude(inquiry,
             (struct verdict){ .place = place,
                               .value = leak.bytes,
                               .total = leak.total,
                               .unit = UNIT_BYTES,
                               .whole = "the live heap",
                               .advice = "Free these blocks when they are no longer needed, or "
                                         "bound the container that keeps them.",
                               .evidence = { .kind = EVIDENCE_MEMORY,
                                             .metric = leak.bytes == keeper->at_end
                                                           ? METRIC_INUSE_SPACE
                                                           : METRIC_PEAK_SPACE } },
             "What this line allocates stays live, and grows steadily by %s a second, to %s%s.",
             amount_format(keeper->bytes_per_second, UNIT_BYTES).text,
             amount_format(leak.bytes, UNIT_BYTES).text, buffer_text(&what));
}

static uint32_t place_of_frame(const struct inquiry *inquiry, const struct frame *frame)
{
    for (uint32_t place = 1; place < inquiry->places.len; place++)
        if (inquiry->places.items[place].line == frame->line &&
            text_equal(place_function(inquiry, place), frame->name) &&
            text_equal(place_file(inquiry, place), frame->file))
            return place;
    return 0;
}

static void apply(struct inquiry *inquiry)
{
    struct query query = inquiry->query;
    query.only_mine = true;
    query.granularity = GRANULARITY_LINES;
    struct error unused;
    AUTO_KEEPERS struct keepers keepers = { 0 };
    if (!keepers_compute(&keepers, inquiry->profile, &query, &unused) || !keepers.selection)
        return;
    // A program that runs out of memory lets go of its data as the exception unwinds.
    bool has_failed = profile_failure(inquiry->profile);
    size_t told = 0;
    vec_for_each (keeper, &keepers.of_kind[KEEPER_LINE]) {
        bool is_let_go = keeper->at_end < keeper->near_end / 2;
        struct leak leak = { keeper, is_let_go ? keeper->near_end : keeper->at_end,
                             is_let_go ? MAX(keepers.peak_total, keeper->near_end)
                                       : keepers.selection->selected };
        if (told == MOST_LEAKS || keeper->bytes_per_second <= 0 ||
            leak.bytes < (is_let_go ? LEAST_LET_GO_BYTES : LEAST_BYTES) ||
            value_percent(leak.bytes, leak.total) < LEAST_PERCENT)
            continue;
        uint32_t place = place_of_frame(inquiry, &keepers.selection->frames.items[keeper->frame]);
        if (!place)
            continue;
        if (is_let_go && !has_failed)
            add_note(
                inquiry,
                "The memory that %.100s takes grew steadily to %s, but was not in use at the end: "
                "see 'auger memory'.",
                place_function(inquiry, place), amount_format(leak.bytes, UNIT_BYTES).text);
        else
            tell(inquiry, leak, place);
        // What is kept is no garbage.
        claim_routine(inquiry, place, COST_ALLOCATION | COST_PAGE_FAULT | COST_MAPPING);
        inquiry->allocation_is_told[place] = true;
        told++;
    }
    const struct finding_record *cut = profile_find_finding(inquiry->profile, FINDING_SEARCH_CUT);
    if (cut && concluded(inquiry, inquiry->code)) {
        AUTO_FREE char *sentence = finding_sentence(inquiry->profile, cut);
        add_note(inquiry, "%s", sentence);
    }
}

const struct rule leak_rule = { "leak", NEEDS_HEAP, apply };
