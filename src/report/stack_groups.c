#include "report/stack_groups.h"

#include "base/text.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static struct stack_member member_of(const struct selection *selection, const struct entry *entry)
{
    const struct profile *profile = selection->profile;
    struct sample sample = profile->samples.items[entry->sample];
    struct label_set set = profile->label_sets.items[sample.label_set];
    struct stack_member member = { .category = "", .stack = sample.stack, .node = entry->node };
    int64_t pid = 0, tid = 0, task = 0, awaited = 0;
    const struct {
        const char *key, **text;
        int64_t *number;
    } fields[] = {
        { LABEL_PID, NULL, &pid },
        { LABEL_TID, NULL, &tid },
        { LABEL_TASK, NULL, &task },
        { LABEL_AWAITED, NULL, &awaited },
        { LABEL_DEADLOCK, NULL, &member.deadlock },
        { LABEL_PROCESS, &member.process, NULL },
        { LABEL_THREAD, &member.thread, NULL },
        { LABEL_RANK, &member.rank, NULL },
        { LABEL_CATEGORY, &member.category, NULL },
        { LABEL_DETAIL, &member.detail, NULL },
        { LABEL_WAITS_ON, &member.waits_on, NULL },
    };
    for (size_t i = 0; i < set.count; i++) {
        const struct label *label = &profile->labels.items[set.first + i];
        size_t at = 0;
        while (at < ARRAY_LEN(fields) &&
               !text_equal(fields[at].key, profile_text(profile, label->key)))
            at++;
        if (at < ARRAY_LEN(fields) && fields[at].text)
            *fields[at].text = profile_text(profile, label->text);
        else if (at < ARRAY_LEN(fields))
            *fields[at].number = label->number;
    }
    member.pid = (uint32_t)pid;
    member.tid = (uint32_t)tid;
    member.task = (uint64_t)task;
    member.awaited = (uint64_t)awaited;
    return member;
}

static int compare_members(const void *left, const void *right)
{
    const struct stack_member *a = left, *b = right;
    return COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->task, b->task);
}

// For each node, a number that is equal for equal lists of frames.
static uint64_t *number_paths(const struct selection *selection)
{
    uint64_t *paths = xcalloc(selection->nodes.len, sizeof *paths);
    CLEANUP(u64_map_deinit) struct u64_map known = { 0 };
    for (size_t i = 1; i < selection->nodes.len; i++) {
        struct path_node node = selection->nodes.items[i];
        uint64_t *path = u64_map_slot(&known, paths[node.parent] << 32 | node.frame);
        paths[i] = *path = *path ?: i;
    }
    return paths;
}

static int urgency(const struct stack_group *group)
{
    const struct stack_member *member = group->members.items[0];
    if (member->deadlock)
        return 0;
    if (text_equal(member->category, CATEGORY_IDLE))
        return 3;
    return text_starts_with(member->category, CATEGORY_WAIT_PREFIX) ? 2 : 1;
}

static int compare_groups(const void *left, const void *right)
{
    const struct stack_group *a = left, *b = right;
    return COMPARE(urgency(a), urgency(b)) ?: COMPARE(b->members.len, a->members.len)
                                               ?: compare_members(a->members.items[0],
                                                                  b->members.items[0]);
}

static void form_groups(struct stack_groups *groups)
{
    AUTO_FREE uint64_t *paths = number_paths(groups->selection);
    CLEANUP(u64_map_deinit) struct u64_map places = { 0 };
    vec_for_each (member, &groups->members) {
        uint64_t key = hash_mix(hash_mix(paths[member->node], !member->tid), !member->deadlock);
        key = hash_mix_text(hash_mix_text(key, member->category), member->detail);
        uint64_t *place = u64_map_slot(&places, key >> 1);
        if (!*place) {
            vec_push(&groups->groups, (struct stack_group){ 0 });
            *place = groups->groups.len;
        }
        vec_push(&groups->groups.items[*place - 1].members, member);
    }
    vec_sort(&groups->groups, compare_groups);
}

// Puts each member after the one that waits for it.
static void order_cycle(struct deadlock *deadlock)
{
    const struct stack_member **members = deadlock->members.items;
    for (size_t i = 1; i < deadlock->members.len; i++)
        for (size_t k = i; k < deadlock->members.len; k++)
            if (stack_member_id(members[k]) == members[i - 1]->awaited) {
                const struct stack_member *next = members[k];
                members[k] = members[i];
                members[i] = next;
                break;
            }
}

void stack_groups_init(struct stack_groups *groups, const struct selection *selection)
{
    *groups = (struct stack_groups){ .selection = selection };
    vec_for_each (entry, &selection->entries)
        vec_push(&groups->members, member_of(selection, entry));
    vec_sort(&groups->members, compare_members);
    vec_for_each (member, &groups->members) {
        groups->processes += member == groups->members.items || member->pid != member[-1].pid;
        groups->threads += member->tid != 0;
        groups->tasks += member->task || !member->tid;
        if (member->deadlock <= 0)
            continue;
        vec_resize(&groups->deadlocks, MAX(groups->deadlocks.len, (size_t)member->deadlock));
        vec_push(&groups->deadlocks.items[member->deadlock - 1].members, member);
    }
    vec_for_each (deadlock, &groups->deadlocks)
        order_cycle(deadlock);
    form_groups(groups);
}

void stack_groups_deinit(struct stack_groups *groups)
{
    vec_for_each (group, &groups->groups)
        vec_free(&group->members);
    vec_for_each (deadlock, &groups->deadlocks)
        vec_free(&deadlock->members);
    vec_free(&groups->groups);
    vec_free(&groups->deadlocks);
    vec_free(&groups->members);
}
