// Names, lines and inlined calls from a PDB, through Windows' own dbghelp.dll. Other systems have
// no reader, and need none for a profile that Auger recorded, since that holds its names.
#pragma once

#include "symbols/elf/debug_file.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/frames.h"

struct pdb;

struct pdb_reader {
    bool (*is_usable)(void);
    // Looks where the linker wrote it, beside the binary and in `search`, and never on a server.
    // NULL when none belongs to this build.
    struct pdb *(*open)(const char *binary_path, const char *linked_path,
                        struct search_path search);
    void (*close)(struct pdb *pdb);

    // As those of symbols/module_reader.h. A function known only by its start has a `limit` of 0.
    bool (*symbol)(struct pdb *pdb, uint64_t address, struct symbol *found);
    void (*frames)(struct pdb *pdb, uint64_t address, frame_vec *frames);
    void (*rows)(struct pdb *pdb, uint64_t start, uint64_t limit, row_vec *rows);

    // The name in a symbol of Microsoft's C++, or NULL. The caller frees it.
    char *(*demangle)(const char *symbol);
};

// NULL where there is none.
extern const struct pdb_reader *const system_pdb_reader;
