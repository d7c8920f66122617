#include "findings/hints.h"

#include "base/text.h"
#include "findings/hotspots.h"
#include "findings/spells.h"
#include "query/tracks.h"

enum {
    LEAST_WAITING_PERCENT = 40,
    LEAST_RUNNING_PERCENT = 10,
    LEAST_GROWTH_BYTES = 64 << 20,
};

static bool is_filtered(const struct query *query)
{
    return query->timed || query->focus.len || query->ignore.len || query->tags.len ||
           query->ignored_tags.len || query->tracks.len;
}

// The time in stretches without any sample.
static int64_t long_gaps_ns(const struct inquiry *inquiry, int64_t run_ns)
{
    AUTO_VEC spell_vec spells = spells_of(inquiry, &inquiry->cpu);
    int64_t gaps_ns = 0, end_ns = 0;
    vec_for_each (spell, &spells) {
        // An estimate may be spread thinly over the whole run.
        if (spell->value < (spell->to_ns - spell->from_ns) / 100 &&
            spell->to_ns - spell->from_ns > LEAST_NS)
            continue;
        gaps_ns += spell->from_ns - end_ns > LEAST_NS ? spell->from_ns - end_ns : 0;
        end_ns = MAX(end_ns, spell->to_ns);
    }
    return gaps_ns + (run_ns - end_ns > LEAST_NS ? run_ns - end_ns : 0);
}

// A busy machine keeps a program from the CPU too, but seldom for long, or nearly all the time.
static void hint_at_waiting(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    int64_t run_ns = profile->duration_ns, cpu_ns = inquiry->cpu.total;
    if (inquiry->cpu.metric < 0 || inquiry->wall.metric >= 0 || run_ns < 5 * LEAST_NS ||
        run_ns - cpu_ns < 5 * LEAST_NS || profile_tally(profile, TALLY_PAUSED_NS) ||
        is_filtered(&inquiry->query))
        return;
    if (value_percent(cpu_ns, run_ns) < LEAST_RUNNING_PERCENT ||
        value_percent(long_gaps_ns(inquiry, run_ns), run_ns) >= LEAST_WAITING_PERCENT)
        add_note(
            inquiry,
            "The program used %s of CPU time in %s. Record with --wall to see what it waited for.",
            cpu_ns ? TIME_TEXT(cpu_ns) : "0 s", TIME_TEXT(run_ns));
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
    int64_t quarter_ns = MAX(profile_end_ns(profile), 0) / QUARTERS + 1;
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
                            "Some code has no source lines. Build it with -g, or install its "
                            "debug symbols.");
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
