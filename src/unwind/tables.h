// What the unwinder needs of a piece of code. The bytes belong to its module, and all addresses are
// link-time ones.
#pragma once

#include "arch/code.h"
#include "unwind/go_table.h"

struct loaded_range {
    uint64_t address, size;
};

// Any part may be absent or damaged. Relocations are already applied.
struct unwind_tables {
    struct section eh_frame; // may run on past its terminator
    struct section eh_frame_hdr;
    struct section debug_frame;
    struct go_table go;
    const struct section *code; // the executable segments or sections
    size_t code_count;
    const struct loaded_range *loaded; // all that the loader takes from its file, data too
    size_t loaded_count;
};

static inline struct code_sections tables_code(const struct unwind_tables *tables)
{
    return (struct code_sections){ tables->code, tables->code_count };
}
