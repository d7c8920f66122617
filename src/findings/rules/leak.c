// Lines whose allocations stay live, and grow steadily until the end.
#include "base/text.h"
#include "findings/hotspots.h"
#include "query/keepers.h"

enum {
    LEAST_BYTES = 8 << 20,
    LEAST_PERCENT = 10,
    MOST_LEAKS = 3,
};

static void tell(struct inquiry *inquiry, const struct keepers *keepers,
                 const struct keeper *keeper, uint32_t place)
{
    AUTO_VEC buffer what = { 0 };
    if (keeper->type)
        buffer_printf(&what, " of %.100s", keeper->type);
    if (keeper->holder && !text_equal(keeper->holder, HOLDER_UNKNOWN))
        buffer_printf(&what, ", held by %.100s", keeper->holder);
    conclude(
        inquiry,
        (struct verdict){ .place = place,
                          .value = keeper->at_end,
                          .total = keepers->selection->selected,
                          .unit = UNIT_BYTES,
                          .whole = "the live heap",
                          .advice = "Free these blocks when they are no longer needed, or "
                                    "bound the container that keeps them.",
                          .evidence = { .kind = EVIDENCE_MEMORY, .metric = METRIC_INUSE_SPACE } },
        "What this line allocates stays live, and grows steadily by %s a second, to %s%s.",
        amount_format(keeper->bytes_per_second, UNIT_BYTES).text,
        amount_format(keeper->at_end, UNIT_BYTES).text, buffer_text(&what));
    claim_routine(inquiry, place, COST_ALLOCATION | COST_PAGE_FAULT | COST_MAPPING);
    inquiry->allocation_is_told[place] = true;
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
    size_t told = 0;
    vec_for_each (keeper, &keepers.of_kind[KEEPER_LINE]) {
        if (told == MOST_LEAKS || keeper->bytes_per_second <= 0 || keeper->at_end < LEAST_BYTES ||
            value_percent(keeper->at_end, keepers.selection->selected) < LEAST_PERCENT)
            continue;
        uint32_t place = place_of_frame(inquiry, &keepers.selection->frames.items[keeper->frame]);
        if (place)
            tell(inquiry, &keepers, keeper, place);
        told += !!place;
    }
}

const struct rule leak_rule = { "leak", NEEDS_HEAP, apply };
