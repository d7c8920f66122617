// How the tracker's thread gets something into the profile.
#pragma once

#include "profile/finding.h"
#include "profile/vocabulary.h"
#include "record/tracker.h"

struct owner thread_owner(const struct thread *thread);
struct owner process_owner(const struct process *process);

// Has the builder's thread call `note.apply`, in order of posting. Fill in `apply`, and any of
// `context`, `owner` and `time_ns`. The trace, which may be NULL, and the payload are copied.
void post_note(struct tracker *tracker, struct note note, const struct trace *trace,
               const void *payload, size_t payload_size);

// The strings are copied.
void post_finding(struct tracker *tracker, struct finding finding);
// `key` must be a constant.
void post_tally(struct tracker *tracker, const char *key, int64_t count);
// See late_labels.h. `key` must be a constant, and `before` interned or NULL.
void post_late_label(struct tracker *tracker, uint32_t pid, uint32_t tid, const char *key,
                     const char *before, const char *text);
