// Unwinds the stacks that `perf record --call-graph dwarf` copied, with the binaries on this
// machine.
#pragma once

#include "formats/stack_unwinder.h"
#include "symbols/binary_finder.h"

struct perf_unwinder {
    struct stack_unwinder base;
    const char *binary; // --binary, or NULL
    struct search_path search;
};

// It borrows its arguments.
struct perf_unwinder perf_unwinder_for(const char *binary, struct search_path search);
