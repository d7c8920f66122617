// Labels of a process or a thread that are learnt only after it has begun, such as a thread's part
// in its runtime. They go on all of its samples, earlier and later. The builder's thread owns this.
#pragma once

#include "profile/profile.h"

// Where a sample has `key` with the text `before`, or lacks it if that is 0, it gets `text`.
struct late_label {
    uint32_t pid, tid; // `tid` is 0 for the whole process
    str_id key, before, text;
};

// `{0}` is an empty one.
struct late_labels {
    struct u64_map by_pid;
    bool has_news;
};

void late_labels_deinit(struct late_labels *late);
void late_labels_add(struct late_labels *late, struct late_label label);
bool late_labels_has(const struct late_labels *late, uint32_t pid);
// For when the pid is used again.
void late_labels_forget(struct late_labels *late, uint32_t pid);

// The label set, with all that has been learnt of its process and thread.
uint32_t late_labels_apply(const struct late_labels *late, struct profile *profile,
                           uint32_t label_set);
// Applies the news to what the profile already has. Returns whether that changed any of its first
// `samples` and `processes`.
bool late_labels_settle(struct late_labels *late, struct profile *profile, size_t samples,
                        size_t processes);
