// Peers run the same code. One member is tried as the lead, the busiest first, until another turns
// out to spend its time where the lead does. Compiling, loading and waiting say nothing of that,
// since every launcher and helper does them too.
#include "query/peers.h"

#include "base/text.h"
#include "query/rows.h"

// Shares of the lead's work.
#define NOTABLE 0.01     // of a function, for it to be a place where the lead works
#define SUBSTANTIAL 0.05 // of a member, for it to be more than a helper
#define LEAST 0.005      // of a member that was starved of the lead's own work
#define SPINNING 0.5     // of a thread that spins, for it to be waiting for a part

enum {
    MOST_LEADS = 8,
    STRAY_SAMPLES = 8 // what a thread without work may get on its way in and out of waiting
};

struct load {
    double work, spin;
    double related, same; // its work under the lead's code, and in the lead's hottest functions
};

struct search {
    struct selection *selection;
    const struct grouping *grouping;
    const bool *is_member;
    bool of_threads;
    bool *is_own;           // by frame
    uint32_t *leaf_of_node; // the frame of the innermost function that is not inlined, or 0
    bool *is_under_own;     // by node
    struct load *loads;     // by group
};

static int64_t label_number(const struct profile *profile, uint32_t set, const char *key)
{
    const struct label *label =
        profile_find_label(profile, set, strtab_find(&profile->strings, key));
    return label ? label->number : 0;
}

static uint64_t key_of_pid(const struct profile *profile, uint32_t set, uint32_t pid)
{
    const struct label *host =
        profile_find_label(profile, set, strtab_find(&profile->strings, LABEL_HOST));
    return (uint64_t)(host ? host->text : 0) << 32 | pid;
}

uint64_t process_key(const struct profile *profile, uint32_t label_set)
{
    return key_of_pid(profile, label_set, (uint32_t)label_number(profile, label_set, LABEL_PID));
}

bool is_main_thread(const struct profile *profile, uint32_t label_set)
{
    return label_number(profile, label_set, LABEL_TID) ==
           label_number(profile, label_set, LABEL_PID);
}

static uint32_t group_of(const struct search *search, const struct entry *entry)
{
    return search->grouping->group_of_set[entry_label_set(search->selection, entry)];
}

static enum cause entry_cause(const struct selection *selection, const struct entry *entry)
{
    return selection->cause_of_set ? selection->cause_of_set[entry_label_set(selection, entry)]
                                   : CAUSE_COMPUTING;
}

// Whether the sample has a stack, and could as well have fallen to another member.
static bool is_divisible(const struct search *search, const struct entry *entry)
{
    enum cause cause = entry_cause(search->selection, entry);
    return search->leaf_of_node[entry->node] && search->is_member[group_of(search, entry)] &&
           cause != CAUSE_GC && cause != CAUSE_COMPILATION && cause != CAUSE_WAITING &&
           cause != CAUSE_COMMUNICATION;
}

static bool is_work(const struct search *search, const struct entry *entry)
{
    return is_divisible(search, entry) && entry_cause(search->selection, entry) != CAUSE_RUNTIME;
}

static void survey(struct search *search, const struct mine_options *options)
{
    const struct selection *selection = search->selection;
    AUTO_MINE struct mine mine = mine_create(selection->profile, options);
    for (size_t id = 1; id < selection->frames.len; id++) {
        const struct frame *frame = &selection->frames.items[id];
        search->is_own[id] = mine_has_function(&mine, frame->location, frame->function);
    }
    for (size_t id = 1; id < selection->nodes.len; id++) {
        struct path_node node = selection->nodes.items[id];
        bool is_function =
            !node.inlined && selection->frames.items[node.frame].origin != ORIGIN_SYNTHETIC;
        search->leaf_of_node[id] = is_function ? node.frame : search->leaf_of_node[node.parent];
        search->is_under_own[id] = search->is_under_own[node.parent] || search->is_own[node.frame];
    }
    vec_for_each (entry, &selection->entries) {
        struct load *load = &search->loads[group_of(search, entry)];
        if (is_work(search, entry))
            load->work += (double)entry->value;
        else if (text_equal(selection->categories.items[entry_category(selection, entry)],
                            CATEGORY_SPIN))
            load->spin += (double)entry->value;
    }
}

// Where some members work.
struct workplace {
    double total;
    double *in_leaf, *in_bare_leaf; // by frame: all, and what no code of the user's called
    // By node: whether its stack has one of their notable functions. That is one in which they
    // compute, or one of the user's under which they do.
    bool *is_inside;
};

static void workplace_deinit(struct workplace *place)
{
    free(place->in_leaf);
    free(place->in_bare_leaf);
    free(place->is_inside);
}

// A library's function that two parts of the user's code call is no work that they share.
static double work_in_leaf(const struct search *search, const struct workplace *place,
                           uint32_t node, uint32_t frame)
{
    return search->is_under_own[node] && !search->is_own[frame] ? place->in_bare_leaf[frame]
                                                                : place->in_leaf[frame];
}

static struct workplace workplace_of(const struct search *search, const bool *groups)
{
    struct selection theirs = *search->selection;
    size_t node_count = theirs.nodes.len;
    struct workplace place = { .in_leaf = xcalloc(theirs.frames.len, sizeof(double)),
                               .in_bare_leaf = xcalloc(theirs.frames.len, sizeof(double)),
                               .is_inside = xcalloc(node_count, 1) };
    AUTO_FREE int64_t *before = theirs.before = xcalloc(node_count + 1, sizeof *before);
    vec_for_each (entry, &theirs.entries) {
        if (!groups[group_of(search, entry)] || !is_work(search, entry))
            continue;
        before[entry->node + 1] = value_sum(before[entry->node + 1], entry->value);
        place.in_leaf[search->leaf_of_node[entry->node]] += (double)entry->value;
        if (!search->is_under_own[entry->node])
            place.in_bare_leaf[search->leaf_of_node[entry->node]] += (double)entry->value;
        place.total += (double)entry->value;
    }
    for (size_t i = 1; i <= node_count; i++)
        before[i] = value_sum(before[i], before[i - 1]);
    AUTO_FREE struct row *rows = rows_by_key(&theirs, NULL, theirs.frames.len);
    for (size_t id = 1; id < node_count; id++) {
        struct path_node node = theirs.nodes.items[id];
        double there = search->is_own[node.frame]
                           ? (double)rows[node.frame].cum
                           : work_in_leaf(search, &place, (uint32_t)id, node.frame);
        place.is_inside[id] = place.is_inside[node.parent] || there > NOTABLE * place.total;
    }
    return place;
}

static bool shares_work(const struct search *search, uint32_t group, uint32_t lead)
{
    const struct profile *profile = search->selection->profile;
    const struct group *groups = search->grouping->groups.items;
    const struct load *load = &search->loads[group];
    double work = search->loads[lead].work;
    return load->related >= SUBSTANTIAL * work ||
           (load->same >= LEAST * work && load->same >= load->work / 2) ||
           (search->of_threads && search->is_member[group] && load->spin >= SPINNING * work &&
            process_key(profile, groups[group].label_set) ==
                process_key(profile, groups[lead].label_set));
}

// Marks the lead and those that share its work, and returns how many they are.
static size_t gather_around(struct search *search, uint32_t lead, bool *is_peer)
{
    size_t group_count = search->grouping->groups.len, count = 0;
    for (size_t group = 0; group < group_count; group++) {
        is_peer[group] = group == lead;
        search->loads[group].related = search->loads[group].same = 0;
    }
    CLEANUP(workplace_deinit) struct workplace place = workplace_of(search, is_peer);
    vec_for_each (entry, &search->selection->entries) {
        struct load *load = &search->loads[group_of(search, entry)];
        double value = is_work(search, entry) ? (double)entry->value : 0;
        load->related += place.is_inside[entry->node] ? value : 0;
        if (work_in_leaf(search, &place, entry->node, search->leaf_of_node[entry->node]) >=
            SUBSTANTIAL * place.total)
            load->same += value;
    }
    for (uint32_t group = 0; group < group_count; group++)
        count += is_peer[group] = group == lead || shares_work(search, group, lead);
    return count;
}

static int more_work_first(const void *left, const void *right, void *context)
{
    const struct load *loads = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return loads[a].work != loads[b].work ? COMPARE(loads[b].work, loads[a].work) : COMPARE(a, b);
}

// With no two that share, the busiest is the only peer. Returns false if no member has any work.
static bool find_sharers(struct search *search, bool *is_peer)
{
    AUTO_VEC u32_vec leads = { 0 };
    for (uint32_t group = 0; group < search->grouping->groups.len; group++)
        if (search->loads[group].work > 0)
            vec_push(&leads, group);
    if (!leads.len)
        return false;
    qsort_r(leads.items, leads.len, sizeof *leads.items, more_work_first, search->loads);
    double most = search->loads[leads.items[0]].work;
    for (size_t i = 0; i < MIN(leads.len, MOST_LEADS); i++)
        if (search->loads[leads.items[i]].work >= SUBSTANTIAL * most &&
            gather_around(search, leads.items[i], is_peer) > 1)
            return true;
    gather_around(search, leads.items[0], is_peer);
    return true;
}

static size_t count_set(const bool *flags, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += flags[i];
    return count;
}

static bool are_equal(const struct label *a, const struct label *b)
{
    return a->text == b->text && a->number == b->number;
}

// A rank was started to share the work, even if it got none, unless it started the other ranks.
static void add_ranks(const struct search *search, bool *is_peer)
{
    const struct profile *profile = search->selection->profile;
    const struct grouping *grouping = search->grouping;
    str_id key = strtab_find(&profile->strings, LABEL_RANK);
    CLEANUP(u64_map_deinit) struct u64_map set_of_process = { 0 };
    for (uint32_t set = 0; set < profile->label_sets.len; set++)
        if (grouping->group_of_set[set] != GROUP_NONE && profile_find_label(profile, set, key))
            *u64_map_slot(&set_of_process, process_key(profile, set)) = set;
    AUTO_FREE bool *launches = xcalloc(grouping->groups.len, 1);
    vec_for_each (process, &profile->attached.processes) {
        const struct label *rank = profile_find_label(profile, process->label_set, key);
        const uint64_t *parent = u64_map_find(
            &set_of_process, key_of_pid(profile, process->label_set, process->parent_pid));
        if (rank && parent && process->parent_pid &&
            !are_equal(rank, profile_find_label(profile, (uint32_t)*parent, key)))
            launches[grouping->group_of_set[*parent]] = true;
    }
    // A launcher that is alone in its work has no peers, however busy it is.
    size_t sharers = count_set(is_peer, grouping->groups.len);
    for (size_t group = 0; group < grouping->groups.len; group++)
        is_peer[group] = launches[group] ? is_peer[group] && sharers > 1 : search->is_member[group];
}

// By node: whether its stack begins as one of the workers' tasks does. A runtime that has tasks
// starts each stack at the task's function, also on the main thread.
static bool *find_tasks(const struct search *search, const bool *is_worker)
{
    const struct selection *selection = search->selection;
    const struct path_node *nodes = selection->nodes.items;
    AUTO_FREE uint32_t *root = xcalloc(selection->nodes.len, sizeof *root);
    for (size_t id = 1; id < selection->nodes.len; id++)
        root[id] = nodes[id].parent ? root[nodes[id].parent] : nodes[id].frame;
    AUTO_FREE bool *starts_task = xcalloc(selection->frames.len, 1);
    vec_for_each (entry, &selection->entries)
        if (is_worker[group_of(search, entry)] && is_work(search, entry))
            starts_task[root[entry->node]] =
                selection->frames.items[root[entry->node]].origin == ORIGIN_MANAGED;
    bool *in_task = xcalloc(selection->nodes.len, 1);
    for (size_t id = 1; id < selection->nodes.len; id++)
        in_task[id] = starts_task[root[id]];
    return in_task;
}

// Where two or more peers do their work in tasks, the others are no peers. Returns whether so.
static bool keep_task_runners(const struct search *search, const bool *in_task,
                              const bool *is_worker, double least, bool *is_peer)
{
    size_t group_count = search->grouping->groups.len, runners = 0;
    AUTO_FREE double *work = xcalloc(group_count, sizeof *work);
    vec_for_each (entry, &search->selection->entries)
        if (in_task[entry->node] && is_work(search, entry))
            work[group_of(search, entry)] += (double)entry->value;
    for (size_t i = 0; i < group_count; i++)
        runners += is_peer[i] && work[i] >= least;
    for (size_t i = 0; runners > 1 && i < group_count; i++)
        is_peer[i] = is_worker[i] || (is_peer[i] && work[i] >= least);
    return runners > 1;
}

// What a main thread does outside the others' code is a serial section, which no balance can save.
// Nor can it save compiling or collecting, which fall on whichever thread meets the need first.
static void keep_shared_work(const struct search *search, struct peers *peers)
{
    const struct selection *selection = search->selection;
    const struct grouping *grouping = search->grouping;
    AUTO_FREE bool *is_worker = xcalloc(grouping->groups.len, 1);
    for (size_t i = 0; i < grouping->groups.len; i++)
        is_worker[i] = peers->is_peer[i] &&
                       !is_main_thread(selection->profile, grouping->groups.items[i].label_set);
    CLEANUP(workplace_deinit) struct workplace place = workplace_of(search, is_worker);
    double most = 0;
    for (size_t i = 0; i < grouping->groups.len; i++)
        most = peers->is_peer[i] ? MAX(most, search->loads[i].work) : most;
    // Workers that only spin show nothing of what was to be shared.
    double stray = STRAY_SAMPLES * (double)selection->profile->period;
    bool is_known = place.total >= MAX(LEAST * most, stray);
    AUTO_FREE bool *in_task = find_tasks(search, is_worker);
    const bool *is_shared =
        keep_task_runners(search, in_task, is_worker, LEAST * most, peers->is_peer)
            ? in_task
            : place.is_inside;
    vec_for_each (entry, &selection->entries) {
        uint32_t group = group_of(search, entry);
        peers->compared[entry->sample] = peers->is_peer[group] && is_divisible(search, entry) &&
                                         (is_worker[group] || !is_known || is_shared[entry->node]);
    }
}

static struct selection *select_work(const struct profile *profile, const struct query *query)
{
    struct query whole = QUERY_DEFAULTS;
    whole.metric = query->metric;
    whole.timed = query->timed;
    whole.from_ns = query->from_ns;
    whole.to_ns = query->to_ns;
    whole.no_spawners = true;
    struct error unused;
    return selection_create(profile, &whole, &unused);
}

struct peers peers_find(const struct profile *profile, const struct query *query, const char *key,
                        const struct grouping *grouping, const bool *is_member)
{
    size_t group_count = grouping->groups.len;
    struct peers peers = { xmemdup(is_member, group_count), xcalloc(profile->samples.len, 1), 0 };
    bool of_ranks = text_equal(key, LABEL_RANK), of_threads = text_equal(key, LABEL_THREAD);
    AUTO_SELECTION struct selection *selection =
        of_ranks || of_threads || text_equal(key, LABEL_PROCESS) ? select_work(profile, query)
                                                                 : NULL;
    AUTO_FREE bool *is_own = xcalloc(selection ? selection->frames.len : 0, 1);
    AUTO_FREE uint32_t *leaves = xcalloc(selection ? selection->nodes.len : 0, sizeof *leaves);
    AUTO_FREE bool *under_own = xcalloc(selection ? selection->nodes.len : 0, 1);
    AUTO_FREE struct load *loads = xcalloc(group_count, sizeof *loads);
    struct search search = { selection, grouping, is_member, of_threads,
                             is_own,    leaves,   under_own, loads };
    if (selection)
        survey(&search, &query->mine);
    bool has_work = selection && find_sharers(&search, peers.is_peer);
    if (has_work && of_ranks)
        add_ranks(&search, peers.is_peer);
    for (size_t i = 0; i < profile->samples.len; i++)
        peers.compared[i] =
            peers.is_peer[grouping->group_of_set[profile->samples.items[i].label_set]];
    if (has_work && of_threads && count_set(peers.is_peer, group_count) > 1 &&
        selection->cause_of_set)
        keep_shared_work(&search, &peers);
    peers.count = count_set(peers.is_peer, group_count);
    return peers;
}

void peers_deinit(struct peers *peers)
{
    free(peers->is_peer);
    free(peers->compared);
}
