#include "query/groups.h"

#include "base/text.h"
#include "query/rows.h"

#include <inttypes.h>

// What makes a group. The last three are set only for processes and threads.
struct identity {
    const char *value; // interned; "" without the label
    const char *host;
    int64_t pid, tid;
};

struct draft {
    struct identity identity;
    uint32_t label_set, number;
};

typedef VEC(struct draft) draft_vec;

struct label_keys {
    str_id value, host, pid, tid;
};

void label_describe(const struct profile *profile, const struct label *label, buffer *out)
{
    if (label->text)
        buffer_add_text(out, profile_text(profile, label->text));
    else
        buffer_printf(out, "%" PRId64, label->number);
}

static int64_t number_of(const struct profile *profile, uint32_t set, str_id key)
{
    const struct label *label = key ? profile_find_label(profile, set, key) : NULL;
    return label ? label->number : 0;
}

static struct identity identify(struct grouping *grouping, const struct profile *profile,
                                uint32_t id, const struct label_keys *keys, buffer *scratch)
{
    struct label_set set = profile->label_sets.items[id];
    scratch->len = 0;
    for (uint32_t i = 0; keys->value && i < set.count; i++) {
        const struct label *label = &profile->labels.items[set.first + i];
        if (label->key != keys->value)
            continue;
        if (scratch->len)
            buffer_add_byte(scratch, ',');
        label_describe(profile, label, scratch);
    }
    const struct label *host = keys->host ? profile_find_label(profile, id, keys->host) : NULL;
    return (struct identity){
        strtab_text(&grouping->names, strtab_add(&grouping->names, buffer_text(scratch))),
        profile_text(profile, host ? host->text : 0),
        number_of(profile, id, keys->pid),
        number_of(profile, id, keys->tid),
    };
}

static draft_vec find_groups(struct grouping *grouping, const struct profile *profile,
                             const char *key)
{
    const struct strtab *strings = &profile->strings;
    bool of_threads = text_equal(key, LABEL_THREAD);
    bool of_tasks = of_threads || text_equal(key, LABEL_PROCESS);
    struct label_keys keys = { strtab_find(strings, key),
                               of_tasks ? strtab_find(strings, LABEL_HOST) : 0,
                               of_tasks ? strtab_find(strings, LABEL_PID) : 0,
                               of_threads ? strtab_find(strings, LABEL_TID) : 0 };
    draft_vec drafts = { 0 };
    CLEANUP(id_table_deinit) struct id_table index = { 0 };
    AUTO_VEC buffer scratch = { 0 };
    vec_for_each (sample, &profile->samples) {
        uint32_t *group = &grouping->group_of_set[sample->label_set];
        if (*group != GROUP_NONE)
            continue;
        struct identity identity = identify(grouping, profile, sample->label_set, &keys, &scratch);
        struct id_probe probe = id_table_probe(&index, hash_bytes(&identity, sizeof identity));
        for (uint32_t id; *group == GROUP_NONE && id_probe_next(&probe, &id);)
            if (memcmp(&drafts.items[id].identity, &identity, sizeof identity) == 0)
                *group = id;
        if (*group == GROUP_NONE) {
            *group = (uint32_t)drafts.len;
            id_table_insert(&index, &probe, *group);
            vec_push(&drafts, (struct draft){ identity, sample->label_set, *group });
        }
    }
    return drafts;
}

static int compare_drafts(const void *left, const void *right)
{
    const struct identity *a = left, *b = right;
    int order = strverscmp(a->host, b->host);
    order = order ? order : COMPARE(a->pid, b->pid);
    order = order ? order : COMPARE(a->tid, b->tid);
    order = order ? order : COMPARE(!*a->value, !*b->value);
    return order ? order : strverscmp(a->value, b->value);
}

static void write_name(const struct identity *identity, const char *key, bool is_shared,
                       bool with_host, buffer *out)
{
    bool has_id = identity->pid || identity->tid, named = *identity->value;
    buffer_add_text(out, identity->value);
    if (!named && !has_id)
        buffer_printf(out, "(no %s)", key);
    if ((named && !is_shared) || (!has_id && !with_host))
        return;
    buffer_printf(out, "%s%s %" PRId64, named ? " (" : "", identity->tid ? LABEL_TID : LABEL_PID,
                  identity->tid ? identity->tid : identity->pid);
    if (with_host && *identity->host)
        buffer_printf(out, " on %s", identity->host);
    buffer_add_text(out, named ? ")" : "");
}

struct grouping grouping_create(const struct profile *profile, const char *key)
{
    size_t set_count = profile->label_sets.len;
    struct grouping grouping = { .group_of_set = xcalloc(set_count, sizeof(uint32_t)) };
    memset(grouping.group_of_set, 0xff, set_count * sizeof(uint32_t));
    strtab_init(&grouping.names);
    AUTO_VEC draft_vec drafts = find_groups(&grouping, profile, key);
    vec_sort(&drafts, compare_drafts);

    CLEANUP(u64_map_deinit) struct u64_map uses = { 0 };
    vec_for_each (draft, &drafts)
        ++*u64_map_slot(&uses, (uintptr_t)draft->identity.value);
    bool of_threads = text_equal(key, LABEL_THREAD);
    bool with_host = drafts.len && drafts.items[0].identity.host != vec_last(&drafts).identity.host;
    AUTO_FREE uint32_t *place = xcalloc(drafts.len, sizeof *place);
    AUTO_VEC buffer name = { 0 };
    vec_for_each (draft, &drafts) {
        const struct identity *identity = &draft->identity;
        name.len = 0;
        write_name(identity, key, *u64_map_slot(&uses, (uintptr_t)identity->value) > 1, with_host,
                   &name);
        place[draft->number] = (uint32_t)grouping.groups.len;
        str_id text = strtab_add(&grouping.names, buffer_text(&name));
        vec_push(&grouping.groups,
                 (struct group){ .name = strtab_text(&grouping.names, text),
                                 .label_set = draft->label_set,
                                 .labelled = *identity->value ||
                                             (of_threads ? identity->tid : identity->pid) });
    }
    for (size_t set = 0; set < set_count; set++)
        if (grouping.group_of_set[set] != GROUP_NONE)
            grouping.group_of_set[set] = place[grouping.group_of_set[set]];
    return grouping;
}

void grouping_deinit(struct grouping *grouping)
{
    vec_free(&grouping->groups);
    free(grouping->group_of_set);
    strtab_deinit(&grouping->names);
}

void grouping_add_values(struct grouping *grouping, const struct selection *selection)
{
    vec_for_each (entry, &selection->entries) {
        uint32_t group = grouping->group_of_set[entry_label_set(selection, entry)];
        int64_t *value = &grouping->groups.items[group].value;
        *value = value_sum(*value, entry->value);
    }
}

static int compare_ranks(const void *left, const void *right, void *groups)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = larger_first(((struct group *)groups)[a].value, ((struct group *)groups)[b].value);
    return order ? order : COMPARE(a, b);
}

u32_vec grouping_ranked(const struct grouping *grouping)
{
    u32_vec ranked = { 0 };
    for (uint32_t i = 0; i < grouping->groups.len; i++)
        if (grouping->groups.items[i].value)
            vec_push(&ranked, i);
    if (ranked.len)
        qsort_r(ranked.items, ranked.len, sizeof(uint32_t), compare_ranks, grouping->groups.items);
    return ranked;
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

label_key_vec profile_label_keys(const struct profile *profile)
{
    AUTO_FREE bool *set_seen = xcalloc(profile->label_sets.len, 1);
    AUTO_FREE bool *key_seen = xcalloc(profile->strings.texts.len, 1);
    label_key_vec keys = { 0 };
    vec_for_each (sample, &profile->samples) {
        struct label_set set = profile->label_sets.items[sample->label_set];
        for (uint32_t i = 0; !set_seen[sample->label_set] && i < set.count; i++) {
            str_id key = profile->labels.items[set.first + i].key;
            if (!key_seen[key])
                vec_push(&keys, profile_text(profile, key));
            key_seen[key] = true;
        }
        set_seen[sample->label_set] = true;
    }
    vec_sort(&keys, compare_keys);
    return keys;
}

bool profile_check_label(const struct profile *profile, const char *key, struct error *error)
{
    const char *id = text_equal(key, LABEL_PROCESS)  ? LABEL_PID
                     : text_equal(key, LABEL_THREAD) ? LABEL_TID
                                                     : key;
    AUTO_VEC label_key_vec keys = profile_label_keys(profile);
    AUTO_VEC buffer names = { 0 };
    vec_for_each (known, &keys) {
        if (text_equal(*known, key) || text_equal(*known, id))
            return true;
        buffer_printf(&names, "%s%s", names.len ? ", " : "", *known);
    }
    return !profile->samples.len ||
           error_set(error, "no sample has the label '%s': the profile has %s", key,
                     names.len ? buffer_text(&names) : "no labels");
}

static int compare_label_totals(const void *left, const void *right, void *profile)
{
    const struct label_total *a = left, *b = right;
    int order = larger_first(a->value, b->value);
    order = order ? order : COMPARE(a->label->number, b->label->number);
    return order ? order
                 : strverscmp(profile_text(profile, a->label->text),
                              profile_text(profile, b->label->text));
}

static void add_label_total(label_total_vec *totals, struct id_table *index,
                            const struct label *label, int64_t value)
{
    struct id_probe probe = id_table_probe(index, hash_mix(label->text, (uint64_t)label->number));
    for (uint32_t id; id_probe_next(&probe, &id);) {
        struct label_total *known = &totals->items[id];
        if (known->label->text == label->text && known->label->number == label->number) {
            known->value = value_sum(known->value, value);
            return;
        }
    }
    id_table_insert(index, &probe, (uint32_t)totals->len);
    vec_push(totals, (struct label_total){ label, value });
}

label_total_vec label_totals(const struct selection *selection, const char *key)
{
    const struct profile *profile = selection->profile;
    str_id key_id = strtab_find(&profile->strings, key);
    AUTO_FREE int64_t *value_of_set = xcalloc(profile->label_sets.len, sizeof *value_of_set);
    vec_for_each (entry, &selection->entries) {
        uint32_t set = entry_label_set(selection, entry);
        value_of_set[set] = value_sum(value_of_set[set], entry->value);
    }
    label_total_vec totals = { 0 };
    CLEANUP(id_table_deinit) struct id_table index = { 0 };
    for (size_t id = 0; id < profile->label_sets.len; id++) {
        struct label_set set = profile->label_sets.items[id];
        for (uint32_t i = set.first; value_of_set[id] && i < set.first + set.count; i++)
            if (profile->labels.items[i].key == key_id)
                add_label_total(&totals, &index, &profile->labels.items[i], value_of_set[id]);
    }
    if (totals.len)
        qsort_r(totals.items, totals.len, sizeof *totals.items, compare_label_totals,
                (void *)profile);
    return totals;
}

int64_t *category_totals(const struct selection *selection)
{
    int64_t *totals = xcalloc(selection->categories.len, sizeof *totals);
    vec_for_each (entry, &selection->entries) {
        uint32_t category = entry_category(selection, entry);
        totals[category] = value_sum(totals[category], entry->value);
    }
    return totals;
}
