// Labels a sample with what Julia was working on: the call that it compiles, the function that it
// dispatches to, and the package that it loads.
//
// Each is an argument of a function on the stack. Its value comes from the sample's own registers
// and stack, so it is that of the sample's moment. The object is read a moment later, and counts
// only if it has the right type.
#pragma once

#include "runtimes/julia/objects.h"
#include "runtimes/live.h"

struct julia_causes;

// The reader must outlive it.
struct julia_causes *julia_causes_create(struct julia_reader *reader);
void julia_causes_destroy(struct julia_causes *causes);
// For the runtime's library, and for each system or package image.
void julia_causes_note_runtime(struct julia_causes *causes, const struct module *runtime);
void julia_causes_note_system_image(struct julia_causes *causes, const struct module *image);

// The trace must be as the walk left it.
void julia_causes_label(struct julia_causes *causes, struct live_process *process, uint32_t tid,
                        int64_t time_ns, struct trace *trace);
