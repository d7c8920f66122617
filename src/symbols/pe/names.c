#include "symbols/pe/names.h"

#include "base/text.h"
#include "symbols/dwarf/reader.h"
#include "symbols/dwarf/sections.h"
#include "symbols/module_internal.h"
#include "symbols/pe/pdb.h"
#include "symbols/pe/unwind_info.h"

enum {
    SYSTEM_CALL_STUB_SIZE = 32
};

struct pe_names {
    const struct pe_file *pe;
    struct code_sections code;
    VEC(struct pe_symbol) symbols; // of code, by address; of several, the best is last
    struct dwarf_reader *dwarf;
    struct pdb *pdb;
    bool names_only, has_dwarf;
    struct arena arena;
};

// Of aliases, the one that a programmer would write wins: NtClose over ZwClose, and no underscores.
static int compare_symbols(const void *left, const void *right)
{
    const struct pe_symbol *a = left, *b = right;
    return COMPARE(a->address, b->address)
               ?: COMPARE(a->is_exported, b->is_exported)
               ?: COMPARE(strspn(b->name, "_"), strspn(a->name, "_"))
               ?: COMPARE(strlen(b->name), strlen(a->name))
                  ?: strcmp(b->name, a->name);
}

struct pe_names *pe_names_create(const struct module *module, struct search_path search,
                                 bool names_only)
{
    const struct pe_file *pe = module->pe;
    struct pe_names *names = xcalloc(1, sizeof *names);
    *names = (struct pe_names){ .pe = pe,
                                .code = tables_code(&module->tables),
                                .names_only = names_only,
                                .has_dwarf = !names_only && elf_has_dwarf(&module->elf) };
    vec_for_each (symbol, &pe->symbols)
        if (symbol->is_code)
            vec_push(&names->symbols, *symbol);
    vec_sort(&names->symbols, compare_symbols);
    if (names->has_dwarf)
        names->dwarf = dwarf_reader_create(
            &(struct dwarf_files){ &module->elf, NULL, module->path, module->path, search, false });
    // MinGW's libraries bring DWARF of their own into a program that has a PDB.
    if (pe->pdb_path && system_pdb_reader)
        names->pdb = system_pdb_reader->open(module->path, pe->pdb_path, search);
    return names;
}

void pe_names_destroy(struct pe_names *names)
{
    if (!names)
        return;
    if (names->pdb)
        system_pdb_reader->close(names->pdb);
    dwarf_reader_destroy(names->dwarf);
    vec_free(&names->symbols);
    arena_deinit(&names->arena);
    free(names);
}

// The last symbol from `start` up to `address`, and where the one after it begins.
static const struct pe_symbol *symbol_between(struct pe_names *names, uint64_t start,
                                              uint64_t address, uint64_t *next)
{
    size_t count = vec_count_up_to(&names->symbols, address, address);
    *next = count < names->symbols.len ? names->symbols.items[count].address : UINT64_MAX;
    struct pe_symbol *symbol = count ? &names->symbols.items[count - 1] : NULL;
    if (!symbol || symbol->address < start)
        return NULL;
    AUTO_FREE char *name = symbol->name[0] == '?' && system_pdb_reader
                               ? system_pdb_reader->demangle(symbol->name)
                               : NULL;
    if (name && name[0] != '?')
        symbol->name = arena_text(&names->arena, name, strlen(name));
    return symbol;
}

// Symbols have no sizes, and most functions of a DLL are not exported. So the nearest symbol counts
// only if it is in the same function.
bool pe_names_symbol(struct pe_names *names, uint64_t address, struct symbol *found)
{
    struct pe_function function;
    bool is_listed = pe_function_at(names->pe, address, &function);
    if (names->pdb && system_pdb_reader->symbol(names->pdb, address, found) &&
        (found->limit || found->start >= MIN(function.start, function.entry))) {
        if (address >= found->limit)
            *found = (struct symbol){ found->name, MAX(function.start, found->start),
                                      is_listed ? function.limit : address + 1 };
        return true;
    }
    uint64_t next, unused;
    const struct pe_symbol *symbol = symbol_between(names, function.start, address, &next);
    if (is_listed) {
        symbol = symbol ?: symbol_between(names, function.entry, function.entry, &unused);
        // An unnamed function is called after its start, which all of its pieces must share.
        uint64_t start = symbol ? MAX(symbol->address, function.start) : function.entry;
        bool is_in_piece = symbol || start == function.start;
        *found = (struct symbol){ symbol ? symbol->name : "", start,
                                  is_in_piece ? MIN(function.limit, next) : start };
        return true;
    }
    bool has_all_symbols = names->pe->symbols.len && !vec_last(&names->pe->symbols).is_exported;
    if (!symbol || !code_at(names->code, address).size ||
        !(has_all_symbols || code_runs_straight_to(names->code, symbol->address, address) ||
          (text_starts_with(symbol->name, "Nt") &&
           address - symbol->address < SYSTEM_CALL_STUB_SIZE)))
        return false;
    *found = (struct symbol){ symbol->name, symbol->address, MIN(function.limit, next) };
    return true;
}

void pe_names_frames(struct pe_names *names, uint64_t address, frame_vec *frames)
{
    size_t before = frames->len;
    if (names->dwarf)
        dwarf_reader_frames(names->dwarf, names->pe->image_base + address, frames);
    if (names->pdb && !names->names_only && frames->len == before)
        system_pdb_reader->frames(names->pdb, address, frames);
}

void pe_names_rows(struct pe_names *names, uint64_t start, uint64_t limit, row_vec *rows)
{
    size_t before = rows->len;
    uint64_t base = names->pe->image_base;
    if (names->dwarf)
        dwarf_reader_rows(names->dwarf, base + start, base + limit, rows);
    for (size_t i = before; i < rows->len; i++)
        rows->items[i].address -= base;
    if (names->pdb && rows->len == before)
        system_pdb_reader->rows(names->pdb, start, limit, rows);
}

bool pe_names_met_damage(const struct pe_names *names)
{
    return names->dwarf ? dwarf_reader_met_damage(names->dwarf) : names->has_dwarf;
}
