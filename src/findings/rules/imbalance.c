// Peers that share a piece of work unevenly, as `auger ranks` sees them.
#include "query/imbalance.h"

#include "base/text.h"
#include "findings/hotspots.h"
#include "findings/spells.h"
#include "findings/team.h"

enum {
    LEAST_PERCENT = 15,
    LEAST_EXCESS_PERCENT = 25, // of the slowest over the mean
};

static uint32_t group_of(const struct inquiry *inquiry, const struct imbalance *imbalance,
                         uint32_t sample)
{
    return imbalance->grouping.group_of_set[inquiry->profile->samples.items[sample].label_set];
}

// By group.
static bool *find_peers(const struct imbalance *imbalance)
{
    bool *is_peer = xcalloc(imbalance->grouping.groups.len, 1);
    vec_for_each (member, &imbalance->members)
        is_peer[imbalance->grouping.group_of_set[member->label_set]] = member->is_peer;
    return is_peer;
}

// By how much the slowest exceeds the mean, on each line. A serial section is left out, even if it
// calls the same functions as the shared work.
static int64_t *find_excess(const struct inquiry *inquiry, const struct imbalance *imbalance,
                            const struct team *team, const bool *is_peer)
{
    int64_t *excess = xcalloc(inquiry->places.len, sizeof *excess);
    uint32_t set = imbalance->members.items[imbalance->overall.slowest].label_set;
    uint32_t slowest = imbalance->grouping.group_of_set[set];
    bool of_threads = text_equal(imbalance->key, LABEL_THREAD);
    vec_for_each (charge, &inquiry->cpu.charges) {
        uint32_t group = group_of(inquiry, imbalance, charge->sample);
        if (charge->cost & COSTS_OF_WORK && is_peer[group] &&
            (!of_threads || team->is_shared[charge - inquiry->cpu.charges.items]))
            excess[charge->place] += (group == slowest ? charge->value : 0) -
                                     charge->value / (int64_t)imbalance->peer_count;
    }
    return excess;
}

// Jobs that take turns, as the compilers of a build do, are no team, however unlike they are. Most
// peers of a team have begun before the first of them has ended.
static bool work_together(const struct inquiry *inquiry, const struct imbalance *imbalance,
                          const bool *is_peer)
{
    size_t count = imbalance->grouping.groups.len, together = 0;
    AUTO_VEC spell_vec spells = spells_of(inquiry, &inquiry->cpu);
    AUTO_FREE struct period *lives = xcalloc(count, sizeof *lives);
    vec_for_each (spell, &spells)
        period_widen(&lives[group_of(inquiry, imbalance, spell->charge->sample)], spell);
    int64_t first_end_ns = INT64_MAX;
    for (size_t i = 0; i < count; i++)
        first_end_ns =
            is_peer[i] && lives[i].to_ns ? MIN(first_end_ns, lives[i].to_ns) : first_end_ns;
    for (size_t i = 0; i < count; i++)
        together += is_peer[i] && lives[i].from_ns - LEAST_NS <= first_end_ns;
    return together * 4 > imbalance->peer_count * 3;
}

static void apply(struct inquiry *inquiry)
{
    struct error unused;
    struct query query = inquiry->query;
    query.metric = METRIC_CPU;
    AUTO_IMBALANCE struct imbalance *imbalance =
        imbalance_create(inquiry->profile, &query, &unused);
    if (!imbalance || imbalance->peer_count < 2 || imbalance->is_balanced ||
        concluded(inquiry, "gc-stall") || concluded(inquiry, "bottleneck-stage"))
        return;
    struct spread overall = imbalance->overall;
    AUTO_TEAM struct team team = team_find(inquiry);
    AUTO_FREE bool *is_peer = find_peers(imbalance);
    bool of_ranks = text_equal(imbalance->key, LABEL_RANK);
    bool of_threads = text_equal(imbalance->key, LABEL_THREAD);
    AUTO_FREE int64_t *excess = find_excess(inquiry, imbalance, &team, is_peer);
    uint32_t place = costliest_place(inquiry, excess);
    int64_t own_excess_ns = 0;
    for (size_t i = 1; i < inquiry->places.len; i++)
        own_excess_ns += excess[i];
    if (!stands_out(MIN(overall.saving, own_excess_ns), team.path_ns, LEAST_PERCENT) ||
        value_percent(overall.saving, overall.mean) < LEAST_EXCESS_PERCENT ||
        !(of_ranks || work_together(inquiry, imbalance, is_peer)))
        return;
    const struct member *slowest = &imbalance->members.items[overall.slowest];
    const char *key = of_ranks ? LABEL_RANK : of_threads ? LABEL_THREAD : LABEL_PROCESS;
    conclude(inquiry,
             (struct verdict){
                 .place = place,
                 .value = overall.saving,
                 .total = team.path_ns,
                 .whole = WHOLE_RUN,
                 .topic = of_threads ? "imbalance:thread" : NULL,
                 .advice = of_threads ? "Hand the work out in smaller pieces as threads become "
                                        "free, as OpenMP's schedule(dynamic) does."
                                      : "Divide the work by its cost, or hand it out in smaller "
                                        "pieces as each becomes free.",
                 .evidence = { .kind = EVIDENCE_RANKS, .metric = METRIC_CPU, .by = key } },
             "The work is shared unevenly. The slowest %s, %.100s, computes for %s, and the mean "
             "of %zu is %s. Perfect balance would save %s.",
             key, slowest->name, TIME_TEXT(overall.most), imbalance->peer_count,
             TIME_TEXT(overall.mean), TIME_TEXT(overall.saving));
    inquiry->straggling_ns =
        of_threads ? 0 : (double)overall.saving * (double)imbalance->peer_count;
}

const struct rule imbalance_rule = { "imbalance", NEEDS_TIMELINE, apply };
