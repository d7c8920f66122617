// What the unwinder needs of a piece of code. The bytes belong to its module, and all addresses are
// link-time ones.
#pragma once

#include "arch/code.h"

// Any part may be absent or damaged. Relocations are already applied.
struct unwind_tables {
    struct section eh_frame; // may run on past its terminator
    struct section eh_frame_hdr;
    struct section debug_frame;
    const struct section *code; // the executable segments or sections
    size_t code_count;
};

static inline struct code_sections tables_code(const struct unwind_tables *tables)
{
    return (struct code_sections){ tables->code, tables->code_count };
}
