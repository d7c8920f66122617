// The feature that measures CPU time.
//
// Samples give the time in user code. An ordinary user gets no sample for a tick that lands in the
// kernel, so context switches give each thread's whole time on a CPU, and what the samples leave
// unexplained is the kernel's.
#pragma once

#include "record/feature.h"
#include "record/note.h"

// With `as_wall_too`, all CPU time is also added to the profile's `wall` metric.
struct feature *cpu_feature_create(int64_t period_ns, bool as_wall_too);

// On the tracker's thread: adds CPU time that led up to `time_ns`, and that no sample describes.
void cpu_book_unsampled(struct feature *feature, struct tracker *tracker, struct owner owner,
                        int64_t time_ns, int64_t cpu_ns);

// Perf events end before the kernel frees a process's memory, which is several percent of a
// short process. Given the whole tree's CPU time after a complete recording, this books the rest.
// Without `saw_all`, that may also hold short programs that the engine could not see.
void cpu_book_exits(struct builder *builder, int64_t tree_cpu_ns, bool saw_all);
