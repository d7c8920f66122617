// Gives a frame to the top-level statement that Julia is lowering, compiling or interpreting, so
// that its cost shows at the script's line and not under `eval`.
#pragma once

#include "runtimes/live.h"

// Where Julia said it was, at one moment.
struct statement_reading {
    int64_t time_ns;
    uint64_t file_address;
    int32_t line;
};

// What is known of one process's evaluator. It owns no memory, and `{0}` adds no frames.
struct statements {
    const struct module *runtime;
    uint64_t eval, interpret;              // functions, at their link-time addresses
    uint64_t file_variable, line_variable; // in the process
    struct statement_reading before, after;
    bool has_site;
    struct site *site; // of `after`; NULL for code that comes from no file
};

// `runtime` is libjulia-internal. One that lacks the symbols gives `{0}`.
struct statements statements_in(const struct module *runtime, uint64_t bias);
void statements_add_frame(struct statements *statements, struct live_process *process,
                          int64_t time_ns, struct trace *trace);
