#include "query/imbalance.h"

#include "base/text.h"
#include "query/peers.h"
#include "query/rows.h"
#include "query/samples.h"
#include "query/subset.h"
#include "query/tracks.h"
#include "query/units.h"

enum {
    USUAL_SPREADS = 20,
    BALANCED_PERCENT = 5
};

enum activity {
    COMPUTING,
    COMMUNICATING,
    IDLING
};

static enum activity activity_of(const char *category)
{
    if (text_equal(category, CATEGORY_COMMUNICATION))
        return COMMUNICATING;
    bool idle = text_equal(category, CATEGORY_SPIN) || text_equal(category, CATEGORY_IDLE) ||
                text_starts_with(category, CATEGORY_WAIT_PREFIX);
    return idle ? IDLING : COMPUTING;
}

static size_t count_labelled(const struct profile *profile, const char *key)
{
    AUTO_GROUPING struct grouping grouping = grouping_create(profile, key);
    size_t count = 0;
    vec_for_each (group, &grouping.groups)
        count += group->labelled;
    return count;
}

// Leaves out the groups that the tag filters exclude, and samples without the label, such as a
// launcher's. A group that --focus leaves empty stays a member, since that is imbalance too.
static uint32_t *add_members(struct imbalance *imbalance, const uint8_t *verdicts)
{
    const struct grouping *grouping = &imbalance->grouping;
    AUTO_FREE bool *wanted = xcalloc(grouping->groups.len, 1);
    for (size_t set = 0; set < imbalance->selection->profile->label_sets.len; set++)
        if (grouping->group_of_set[set] != GROUP_NONE && verdicts[set] == SET_PASSES)
            wanted[grouping->group_of_set[set]] = true;
    uint32_t *member_of_group = xcalloc(grouping->groups.len, sizeof *member_of_group);
    for (size_t i = 0; i < grouping->groups.len; i++) {
        const struct group *group = &grouping->groups.items[i];
        bool is_member = group->labelled && wanted[i];
        member_of_group[i] = is_member ? (uint32_t)imbalance->members.len : GROUP_NONE;
        if (is_member)
            vec_push(&imbalance->members,
                     (struct member){ .name = group->name, .label_set = group->label_set });
    }
    return member_of_group;
}

static struct peers find_peers(struct imbalance *imbalance, const struct query *query,
                               const uint32_t *member_of_group)
{
    const struct grouping *grouping = &imbalance->grouping;
    AUTO_FREE bool *is_member = xcalloc(grouping->groups.len, 1);
    for (size_t i = 0; i < grouping->groups.len; i++)
        is_member[i] = member_of_group[i] != GROUP_NONE;
    struct peers peers =
        peers_find(imbalance->selection->profile, query, imbalance->key, grouping, is_member);
    for (size_t i = 0; i < grouping->groups.len; i++)
        if (is_member[i])
            imbalance->members.items[member_of_group[i]].is_peer = peers.is_peer[i];
    imbalance->peer_count = peers.count;
    return peers;
}

static void add_activities(struct imbalance *imbalance, const uint32_t *member_of_group,
                           const bool *compared)
{
    struct selection *selection = imbalance->selection;
    AUTO_FREE enum activity *activities = xcalloc(selection->categories.len, sizeof *activities);
    for (size_t i = 0; i < selection->categories.len; i++)
        activities[i] = activity_of(selection->categories.items[i]);
    int64_t left_out = 0;
    vec_for_each (entry, &selection->entries) {
        uint32_t set = entry_label_set(selection, entry);
        uint32_t index = member_of_group[imbalance->grouping.group_of_set[set]];
        enum activity activity = activities[selection->category_of_set[set]];
        struct member *member = index == GROUP_NONE ? NULL : &imbalance->members.items[index];
        int64_t *sum = !member                     ? &left_out
                       : activity == COMPUTING     ? &member->computing
                       : activity == COMMUNICATING ? &member->communication
                                                   : &member->idle;
        *sum = value_sum(*sum, entry->value);
        if (member && activity == COMPUTING && compared[entry->sample])
            member->compared = value_sum(member->compared, entry->value);
    }
    if (left_out)
        vec_push(&selection->notes,
                 xasprintf("%s in samples with no %s is left out.",
                           amount_format(left_out, selection->unit).text, imbalance->key));
}

struct span {
    int64_t start_ns, end_ns;
};

static void widen(struct span *span, struct span added)
{
    bool empty = span->end_ns <= span->start_ns;
    if (added.end_ns > added.start_ns)
        *span = empty ? added
                      : (struct span){ MIN(span->start_ns, added.start_ns),
                                       MAX(span->end_ns, added.end_ns) };
}

// From the start of each group's first process to the end of its last, within the time range.
static struct span *find_lifetimes(const struct imbalance *imbalance, const struct query *query)
{
    const struct profile *profile = imbalance->selection->profile;
    int64_t end_ns = profile_end_ns(profile);
    CLEANUP(u64_map_deinit) struct u64_map index = { 0 };
    AUTO_FREE struct span *of_process =
        xcalloc(profile->attached.processes.len + 1, sizeof(struct span));
    vec_for_each (process, &profile->attached.processes) {
        uint64_t *slot = u64_map_slot(&index, process_key(profile, process->label_set));
        *slot = *slot ? *slot : index.count;
        int64_t last_ns = process->end_ns ? process->end_ns : end_ns;
        widen(&of_process[*slot],
              (struct span){ MAX(process->start_ns, query->from_ns), MIN(last_ns, query->to_ns) });
    }
    struct span *spans = xcalloc(imbalance->grouping.groups.len, sizeof *spans);
    for (uint32_t set = 0; set < profile->label_sets.len; set++) {
        uint32_t group = imbalance->grouping.group_of_set[set];
        const uint64_t *slot = u64_map_find(&index, process_key(profile, set));
        if (group != GROUP_NONE && slot)
            widen(&spans[group], of_process[*slot]);
    }
    return spans;
}

// A profile has the lifetimes of processes only, so those of other threads come from their samples.
static void narrow_to_samples(const struct imbalance *imbalance, struct span *lifetimes)
{
    const struct profile *profile = imbalance->selection->profile;
    const struct grouping *grouping = &imbalance->grouping;
    AUTO_FREE struct span *seen = xcalloc(grouping->groups.len, sizeof *seen);
    __int128 slot_ns = profile->timeline.slot_ns;
    vec_for_each (tick, &profile->timeline.ticks)
        widen(&seen[grouping->group_of_set[profile->samples.items[tick->sample].label_set]],
              (struct span){
                  (int64_t)MIN(tick->slot * slot_ns, TIMELINE_LAST_NS),
                  (int64_t)MIN(tick->slot * slot_ns + tick->slots * slot_ns, TIMELINE_LAST_NS) });
    for (size_t i = 0; i < grouping->groups.len; i++) {
        uint32_t set = grouping->groups.items[i].label_set;
        if (!is_main_thread(profile, set))
            lifetimes[i] = (struct span){ MAX(lifetimes[i].start_ns, seen[i].start_ns),
                                          MIN(lifetimes[i].end_ns, seen[i].end_ns) };
    }
}

// A CPU profile has no samples of waiting. Idle time is then the lifetime less the CPU time.
static void estimate_idle(struct imbalance *imbalance, const struct query *query,
                          const uint32_t *member_of_group)
{
    const struct selection *selection = imbalance->selection;
    const char *key = imbalance->key;
    if (!text_equal(selection->metric_name, METRIC_CPU) ||
        !text_equal(selection->unit, UNIT_NANOSECONDS) ||
        !selection->profile->attached.processes.len ||
        !(text_equal(key, LABEL_RANK) || text_equal(key, LABEL_PROCESS) ||
          text_equal(key, LABEL_THREAD)))
        return;
    struct query unfiltered = {
        .timed = query->timed, .from_ns = query->from_ns, .to_ns = query->to_ns, .show_idle = true
    };
    struct selection all = { .profile = selection->profile, .metric = selection->metric };
    struct error unused;
    imbalance->idle_is_estimated = select_samples(&all, &unfiltered, &unused);
    grouping_add_values(&imbalance->grouping, &all);
    vec_free(&all.entries);
    AUTO_FREE struct span *spans = find_lifetimes(imbalance, query);
    if (text_equal(key, LABEL_THREAD))
        narrow_to_samples(imbalance, spans);
    for (size_t i = 0; i < imbalance->grouping.groups.len; i++) {
        int64_t off_cpu = value_difference(spans[i].end_ns - spans[i].start_ns,
                                           imbalance->grouping.groups.items[i].value);
        if (member_of_group[i] != GROUP_NONE && off_cpu > 0) {
            struct member *member = &imbalance->members.items[member_of_group[i]];
            member->idle = value_sum(member->idle, off_cpu);
        }
    }
}

// The running figures of one spread. Members that never add a value count as 0.
struct tally_of_frame {
    struct spread spread;
    __int128 sum;
    size_t count;
};

static void add_value(struct tally_of_frame *tally, uint32_t member, int64_t value)
{
    struct spread *spread = &tally->spread;
    if (!tally->count || value > spread->most) {
        spread->most = value;
        spread->slowest = member;
    }
    spread->least = tally->count++ ? MIN(spread->least, value) : value;
    tally->sum += value;
}

static struct spread finish_spread(const struct tally_of_frame *tally, size_t member_count)
{
    struct spread spread = tally->spread;
    spread.least = tally->count < member_count ? MIN(spread.least, 0) : spread.least;
    spread.mean = member_count ? (int64_t)(tally->sum / (int64_t)member_count) : 0;
    spread.saving = value_difference(spread.most, spread.mean);
    return spread;
}

static int compare_spreads(const void *left, const void *right, void *selection)
{
    const struct spread *a = left, *b = right;
    int order = COMPARE(b->saving, a->saving);
    order = order ? order : COMPARE(b->most, a->most);
    return order ? order : frames_compare(selection, a->frame, b->frame);
}

static group_cost_vec computing_costs(const struct imbalance *imbalance, const bool *compared)
{
    const struct selection *selection = imbalance->selection;
    AUTO_FREE bool *counted = xcalloc(selection->categories.len, 1);
    for (size_t i = 0; i < selection->categories.len; i++)
        counted[i] = activity_of(selection->categories.items[i]) == COMPUTING;
    AUTO_SUBSET struct selection shared = selection_with_samples(selection, compared);
    return grouping_costs(&imbalance->grouping, &shared, counted);
}

static void add_spreads(struct imbalance *imbalance, const struct query *query,
                        const uint32_t *member_of_group, const bool *compared)
{
    size_t frame_count = imbalance->selection->frames.len, member_count = imbalance->members.len;
    AUTO_VEC group_cost_vec costs = computing_costs(imbalance, compared);
    AUTO_FREE struct tally_of_frame *tallies = xcalloc(frame_count, sizeof *tallies);
    for (uint32_t member = 0; member < member_count; member++)
        if (imbalance->members.items[member].is_peer)
            add_value(&tallies[0], member, imbalance->members.items[member].compared);
    imbalance->overall = finish_spread(&tallies[0], imbalance->peer_count);
    vec_for_each (cost, &costs) {
        int64_t value = query->sort_by_cum ? cost->cum : cost->flat;
        if (value && member_of_group[cost->group] != GROUP_NONE)
            add_value(&tallies[cost->frame], member_of_group[cost->group], value);
    }
    for (uint32_t frame = 1; frame < frame_count; frame++) {
        tallies[frame].spread.frame = frame;
        if (tallies[frame].count)
            vec_push(&imbalance->spreads, finish_spread(&tallies[frame], imbalance->peer_count));
    }
    imbalance->frame_count = imbalance->spreads.len;
    if (imbalance->spreads.len)
        qsort_r(imbalance->spreads.items, imbalance->spreads.len, sizeof(struct spread),
                compare_spreads, imbalance->selection);
    if (query->limit)
        imbalance->spreads.len =
            MIN(imbalance->spreads.len, query->limit < 0 ? USUAL_SPREADS : (size_t)query->limit);

    AUTO_FREE size_t *row_plus_one = xcalloc(frame_count, sizeof *row_plus_one);
    for (size_t i = 0; i < imbalance->spreads.len; i++)
        row_plus_one[imbalance->spreads.items[i].frame] = i + 1;
    vec_resize(&imbalance->matrix, imbalance->spreads.len * member_count);
    vec_for_each (cost, &costs) {
        size_t row = row_plus_one[cost->frame], member = member_of_group[cost->group];
        if (row && member != GROUP_NONE)
            imbalance->matrix.items[(row - 1) * member_count + member] =
                query->sort_by_cum ? cost->cum : cost->flat;
    }
}

static void judge(struct imbalance *imbalance)
{
    const struct selection *selection = imbalance->selection;
    const struct profile *profile = selection->profile;
    const char *family;
    imbalance->is_time =
        unit_scale(selection->unit, &family) && text_equal(family, UNIT_NANOSECONDS);
    // Each peer's sum may be off by a sample.
    bool is_sampled = imbalance->is_time &&
                      text_equal(profile_text(profile, profile->period_type.unit), selection->unit);
    struct spread overall = imbalance->overall;
    imbalance->is_balanced = imbalance->peer_count > 1 &&
                             (value_percent(overall.saving, overall.most) < BALANCED_PERCENT ||
                              (is_sampled && overall.saving <= profile->period));
}

static struct imbalance *compare_by(const char *key, const struct profile *profile,
                                    const struct query *query, struct error *error)
{
    struct query whole = *query;
    whole.root_labels.len = 0;
    // MPI's progress threads sleep all the while, which says nothing of their rank.
    whole.show_idle |= text_equal(key, LABEL_THREAD);
    if (!query->metric && profile_find_metric(profile, METRIC_WALL) >= 0)
        whole.metric = METRIC_WALL;
    else if (!query->metric && profile_find_metric(profile, METRIC_CPU) >= 0)
        whole.metric = METRIC_CPU;
    AUTO_FREE uint8_t *verdicts =
        profile_check_label(profile, key, error) ? judge_label_sets(profile, &whole, error) : NULL;
    struct selection *selection = verdicts ? selection_create(profile, &whole, error) : NULL;
    if (!selection)
        return NULL;
    struct imbalance *imbalance = xcalloc(1, sizeof *imbalance);
    imbalance->selection = selection;
    imbalance->key = strtab_text(&selection->texts, strtab_add(&selection->texts, key));
    imbalance->grouping = grouping_create(profile, key);
    AUTO_FREE uint32_t *member_of_group = add_members(imbalance, verdicts);
    CLEANUP(peers_deinit) struct peers peers = find_peers(imbalance, &whole, member_of_group);
    add_activities(imbalance, member_of_group, peers.compared);
    estimate_idle(imbalance, query, member_of_group);
    add_spreads(imbalance, query, member_of_group, peers.compared);
    judge(imbalance);
    return imbalance;
}

struct imbalance *imbalance_create(const struct profile *profile, const struct query *query,
                                   struct error *error)
{
    static const char *const keys[] = { LABEL_RANK, LABEL_PROCESS, LABEL_THREAD };
    if (query->root_labels.len)
        return compare_by(query->root_labels.items[0], profile, query, error);
    const char *several = NULL, *single = NULL;
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        size_t count = count_labelled(profile, keys[i]);
        single = single || !count ? single : keys[i];
        if (count < 2)
            continue;
        struct imbalance *imbalance = compare_by(keys[i], profile, query, error);
        if (!imbalance || imbalance->peer_count > 1)
            return imbalance;
        imbalance_destroy(imbalance);
        several = several ?: keys[i];
    }
    return compare_by(several ?: single ?: LABEL_RANK, profile, query, error);
}

void imbalance_destroy(struct imbalance *imbalance)
{
    if (!imbalance)
        return;
    selection_destroy(imbalance->selection);
    vec_free(&imbalance->members);
    vec_free(&imbalance->spreads);
    vec_free(&imbalance->matrix);
    grouping_deinit(&imbalance->grouping);
    free(imbalance);
}

void imbalance_destroy_pointee(struct imbalance **imbalance)
{
    imbalance_destroy(*imbalance);
}
