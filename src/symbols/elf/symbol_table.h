// From an address to the ELF symbol that holds it.
#pragma once

#include "base/arena.h"
#include "symbols/elf/elf_file.h"
#include "unwind/tables.h"

struct symbol {
    const char *name; // as the linker knew it; "" when only the extent is known
    uint64_t start, limit;
};

struct symbol_table {
    VEC(struct symbol_entry {
        uint64_t start;
        const char *name;
        uint32_t size;
        uint8_t binding;
        bool is_sized;
    }) entries;
};

// The files must outlive the table. Sort it once, after the last addition.
void symbol_table_add(struct symbol_table *table, const struct elf_file *elf, uint32_t type);
void symbol_table_sort(struct symbol_table *table);
void symbol_table_deinit(struct symbol_table *table);
// Of several aliases it picks the one that a programmer would write: malloc, not __libc_malloc.
bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol *found);

// The stub of the procedure linkage table that holds `address`, named "sin@plt" in `arena`.
bool plt_find_stub(const struct elf_file *elf, const struct symbol_table *table, uint64_t address,
                   struct arena *arena, struct symbol *found);
// The imported symbol whose address the loader writes at `slot`, or "".
const char *got_slot_name(const struct elf_file *elf, const struct symbol_table *table,
                          uint64_t slot);
// The extent of the function around `address` by its unwind entry, for code without a symbol.
bool unwind_entry_extent(const struct unwind_tables *tables, uint64_t address,
                         struct symbol *found);
