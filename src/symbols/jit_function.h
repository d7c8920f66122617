// A function that a JIT announced without an object file.
#pragma once

#include "base/memory.h"

struct jit_frame {
    const char *name, *file; // NULL stands for the function's own
    uint32_t line, start_line;
};

// Holds from `offset` up to the next entry's.
struct jit_line {
    uint32_t offset;
    uint32_t first_frame, frame_count; // in `frames`: the innermost first, the function itself last
};

struct jit_function {
    const char *name, *file; // `file` may be NULL
    const char *publisher;   // as for module_set_publisher; may be NULL
    uint32_t start_line;
    uint16_t language; // DW_LANG_*, if names and files are as its debug information has them
    uint64_t start, size;
    struct bytes code;            // when empty, it is read from the process
    const struct jit_line *lines; // sorted by offset
    size_t line_count;
    const struct jit_frame *frames;
    size_t frame_count;
};
