#include "findings/hints.h"

#include "base/text.h"
#include "findings/hotspots.h"
#include "query/tracks.h"

enum {
    LEAST_WAITING_PERCENT = 60,
    LEAST_GROWTH_BYTES = 64 << 20,
};

static bool is_filtered(const struct query *query)
{
    return query->timed || query->focus.len || query->ignore.len || query->tags.len ||
           query->ignored_tags.len || query->tracks.len;
}

static void hint_at_waiting(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    int64_t run_ns =
        value_difference(profile->duration_ns, profile_tally(profile, TALLY_PAUSED_NS));
    if (inquiry->cpu.metric < 0 || run_ns <= 0 || is_filtered(&inquiry->query))
        return;
    int64_t waiting_ns = run_ns - inquiry->cpu.total;
    if (waiting_ns < 5 * LEAST_NS || value_percent(waiting_ns, run_ns) < LEAST_WAITING_PERCENT)
        return;
    if (inquiry->wall.metric < 0)
        add_note(
            inquiry,
            "The program used %s of CPU time in %s. Record with --wall to see what it waited for.",
            inquiry->cpu.total ? TIME_TEXT(inquiry->cpu.total) : "0 s", TIME_TEXT(run_ns));
}

// Waiting may be just what the program is for, so it is no finding.
static void hint_at_blocking(struct inquiry *inquiry)
{
    AUTO_FREE int64_t *costs = costs_by_place(inquiry, &inquiry->wall, COST_BLOCKED);
    uint32_t place = costliest_place(inquiry, costs);
    if (place && !inquiry->explanation->findings.len &&
        stands_out(costs[place], inquiry->wall.total, LEAST_WAITING_PERCENT))
        add_note(inquiry,
                 "Threads sleep or wait for input and output for %s in %.100s: see "
                 "'auger top --mine --lines'.",
                 TIME_TEXT(costs[place]), place_function(inquiry, place));
}

// Whether some process's resident memory rose in each of its last three quarters.
static bool memory_grows(const struct profile *profile)
{
    enum {
        QUARTERS = 4
    };
    str_id name = strtab_find(&profile->strings, COUNTER_RSS);
    int64_t quarter_ns = profile_end_ns(profile) / QUARTERS + 1;
    double(*peaks)[QUARTERS] = xcalloc(profile->label_sets.len, sizeof *peaks);
    vec_for_each (point, &profile->attached.counters) {
        int64_t quarter = point->time_ns / quarter_ns;
        if (name && point->name == name && quarter >= 0 && quarter < QUARTERS)
            peaks[point->label_set][quarter] = MAX(peaks[point->label_set][quarter], point->value);
    }
    bool grows = false;
    for (size_t set = 0; set < profile->label_sets.len && !grows; set++) {
        double rise = peaks[set][QUARTERS - 1] - peaks[set][0];
        grows = rise >= MAX(LEAST_GROWTH_BYTES, peaks[set][0] / 2);
        for (size_t i = 1; i < QUARTERS; i++)
            grows &= peaks[set][i] - peaks[set][i - 1] >= rise / 6;
    }
    free(peaks);
    return grows;
}

static void hint_at_lines(struct inquiry *inquiry)
{
    vec_for_each (finding, &inquiry->explanation->findings)
        if (*finding->function && !*finding->file)
            return add_note(inquiry,
                            "Some code has no source lines. Build it with -g to get them.");
}

void add_hints(struct inquiry *inquiry)
{
    hint_at_waiting(inquiry);
    hint_at_blocking(inquiry);
    if (profile_find_metric(inquiry->profile, METRIC_ALLOC_SPACE) < 0 &&
        memory_grows(inquiry->profile))
        add_note(inquiry,
                 "Memory grew throughout the run. Record with --heap to see what keeps it.");
    hint_at_lines(inquiry);
}
