// The machine code of one running Julia: gives its sampled functions their argument types, and
// finds the JIT code that a Julia started without ENABLE_GDBLISTENER does not publish.
#pragma once

#include "runtimes/julia/objects.h"
#include "runtimes/live.h"

struct julia_compiled;

// The reader and the process's `jit` must outlive it.
struct julia_compiled *julia_compiled_create(struct julia_reader *reader,
                                             const struct live_process *process);
void julia_compiled_destroy(struct julia_compiled *compiled);

// `runtime` is libjulia-internal. Unpublished code is sought only from then on.
void julia_compiled_note_runtime(struct julia_compiled *compiled, const struct module *runtime);
void julia_compiled_note_image(struct julia_compiled *compiled, const struct module *image,
                               uint64_t bias);

// Call it for each trace, before its sites reach the builder. It warns of a Julia that it cannot
// read.
void julia_compiled_describe(struct julia_compiled *compiled, struct live_process *process,
                             int64_t time_ns, const struct trace *trace);
