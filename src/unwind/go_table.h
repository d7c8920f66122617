// The table that Go's runtime keeps of its functions (pclntab), from Go 1.18 on. No linker option
// removes it. It has each function's name, and for each instruction the frame's size and the line.
#pragma once

#include "base/memory.h"

// `{0}` is an empty one. The bytes are the file's.
struct go_table {
    struct bytes names, unit_files, file_names, values, functions;
    uint64_t count;
    uint64_t text;     // what the functions' addresses count from
    struct bytes data; // what the offsets of their trees of inlined calls count from; may be empty
    uint8_t instruction_size;
    bool has_start_lines; // from Go 1.20 on
};

struct go_function {
    uint64_t start, limit;
    const char *name;
    uint32_t start_line, unit;
    uint32_t frame_sizes, files, lines, inlined_calls; // lists of values, for go_table_value
    struct bytes inline_tree;
    bool is_outermost, switches_stacks;
};

// Reads the header. The caller then sets `text` and `data`.
bool go_table_init(struct go_table *table, struct bytes bytes);
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);
// What one of the function's lists gives for an address, or -1.
int32_t go_table_value(const struct go_table *table, const struct go_function *function,
                       uint32_t list, uint64_t address);
// These give "" when there is none.
const char *go_table_file(const struct go_table *table, const struct go_function *function,
                          uint64_t address);
const char *go_table_name(const struct go_table *table, uint32_t offset);
