// Finds and parses the frame description entries (FDEs) of .eh_frame and .debug_frame. Each covers
// one function, and points into the tables' bytes.
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "unwind/tables.h"

// One function's entry, together with what its common entry (CIE) says.
struct fde {
    uint64_t start, limit;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column; // the register whose rule gives the return address
    bool is_signal_frame;
    struct cursor common_program, program;
};

// Built on first use, for tables that have no search table of their own. `{0}` is a new one.
struct fde_index {
    VEC(struct fde_place {
        uint64_t start;
        uint32_t offset;
        bool in_debug_frame;
    }) places;
    bool built;
};

bool fde_find(const struct unwind_tables *tables, struct fde_index *index, uint64_t address,
              struct fde *fde);
// The same with no index, so only for what the search table of .eh_frame_hdr lists.
bool fde_find_listed(const struct unwind_tables *tables, uint64_t address, struct fde *fde);
void fde_index_deinit(struct fde_index *index);
