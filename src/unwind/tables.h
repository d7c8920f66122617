// What the unwinder needs of a piece of code. The bytes belong to its module, and all addresses are
// link-time ones.
#pragma once

#include "arch/code.h"
#include "unwind/go_table.h"

struct loaded_range {
    uint64_t address, size;
};

struct unwind_row;

// Tables that are not DWARF's, such as a PE file's. They need not list a leaf function.
struct foreign_tables {
    const void *context; // NULL when there are none
    bool (*find_row)(const void *context, uint64_t address, bool is_return, struct unwind_row *row);
    void (*leaf_row)(struct unwind_row *row);
};

// Any part may be absent or damaged. Relocations are already applied.
struct unwind_tables {
    struct section eh_frame; // may run on past its terminator
    struct section eh_frame_hdr;
    struct section debug_frame;
    struct go_table go;
    struct foreign_tables foreign;
    const struct section *code; // the executable segments or sections
    size_t code_count;
    const struct loaded_range *loaded; // all that the loader takes from its file, data too
    size_t loaded_count;
};

static inline struct code_sections tables_code(const struct unwind_tables *tables)
{
    return (struct code_sections){ tables->code, tables->code_count };
}
