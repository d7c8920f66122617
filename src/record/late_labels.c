#include "record/late_labels.h"

typedef VEC(struct late_label) late_label_vec;

void late_labels_forget(struct late_labels *late, uint32_t pid)
{
    late_label_vec *labels = u64_map_pointer(&late->by_pid, pid);
    if (labels)
        vec_free(labels);
    free(labels);
    u64_map_remove(&late->by_pid, pid);
}

void late_labels_deinit(struct late_labels *late)
{
    uint64_t pid, labels;
    for (size_t at = 0; u64_map_next(&late->by_pid, &at, &pid, &labels);) {
        vec_free((late_label_vec *)(uintptr_t)labels);
        free((void *)(uintptr_t)labels);
    }
    u64_map_deinit(&late->by_pid);
}

void late_labels_add(struct late_labels *late, struct late_label label)
{
    uint64_t *labels = u64_map_slot(&late->by_pid, label.pid);
    if (!*labels)
        *labels = (uintptr_t)xcalloc(1, sizeof(late_label_vec));
    vec_push((late_label_vec *)(uintptr_t)*labels, label);
    late->has_news = true;
}

bool late_labels_has(const struct late_labels *late, uint32_t pid)
{
    return u64_map_find(&late->by_pid, pid);
}

static uint32_t id_in(const struct profile *profile, uint32_t label_set, const char *key)
{
    const struct label *label =
        profile_find_label(profile, label_set, strtab_find(&profile->strings, key));
    return label ? (uint32_t)label->number : 0;
}

uint32_t late_labels_apply(const struct late_labels *late, struct profile *profile,
                           uint32_t label_set)
{
    const late_label_vec *labels =
        late->by_pid.count ? u64_map_pointer(&late->by_pid, id_in(profile, label_set, LABEL_PID))
                           : NULL;
    if (!labels)
        return label_set;
    uint32_t tid = id_in(profile, label_set, LABEL_TID);
    vec_for_each (label, labels) {
        if (label->tid && label->tid != tid)
            continue;
        const struct label *present = profile_find_label(profile, label_set, label->key);
        if ((present ? present->text : 0) == label->before)
            label_set = profile_label_set_with(
                profile, label_set, (struct label){ .key = label->key, .text = label->text });
    }
    return label_set;
}

struct relabelling {
    const struct late_labels *late;
    struct profile *profile;
    uint32_t *done; // by label set: its replacement, or 0
};

static bool relabel(struct relabelling *relabelling, uint32_t *label_set)
{
    uint32_t before = *label_set, *done = &relabelling->done[before];
    if (!*done)
        *done = late_labels_apply(relabelling->late, relabelling->profile, before);
    *label_set = *done;
    return *label_set != before;
}

bool late_labels_settle(struct late_labels *late, struct profile *profile, size_t samples,
                        size_t processes)
{
    if (!late->has_news)
        return false;
    late->has_news = false;
    AUTO_FREE uint32_t *done = xcalloc(profile->label_sets.len, sizeof *done);
    struct relabelling relabelling = { late, profile, done };
    bool revised = false;
    for (size_t i = 0; i < profile->samples.len; i++)
        revised |= relabel(&relabelling, &profile->samples.items[i].label_set) && i < samples;
    for (size_t i = 0; i < profile->attached.processes.len; i++)
        revised |=
            relabel(&relabelling, &profile->attached.processes.items[i].label_set) && i < processes;
    vec_for_each (marker, &profile->attached.markers)
        relabel(&relabelling, &marker->label_set);
    vec_for_each (point, &profile->attached.counters)
        relabel(&relabelling, &point->label_set);
    vec_for_each (record, &profile->attached.memory)
        relabel(&relabelling, &record->label_set);
    return revised;
}
