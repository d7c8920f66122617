// The feature that measures CPU time.
//
// Samples give the time in user code. An ordinary user gets no sample for a tick that lands in the
// kernel, so context switches give each thread's whole time on a CPU, and what the samples leave
// unexplained is the kernel's. kernel_ledger.h finds the stacks for that.
#pragma once

#include "capture/engine.h"
#include "record/feature.h"
#include "record/note.h"

// With `as_wall_too`, it also makes the `wall` metric, and adds all CPU time to that.
struct feature *cpu_feature_create(struct tracker *tracker, bool as_wall_too);
// That metric's index, once the recording has begun.
uint32_t cpu_wall_metric(const struct feature *feature);

// On the tracker's thread: adds CPU time that led up to `time_ns`, and that no sample describes.
void cpu_book_unsampled(struct feature *feature, struct tracker *tracker, struct owner owner,
                        int64_t time_ns, int64_t cpu_ns);
