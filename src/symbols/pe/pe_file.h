// The headers and symbols of a 64-bit PE file, which is a Windows program or DLL. Its addresses are
// counted from the image's start, as Windows' own tools count them. All bytes and strings point
// into the file or into this struct.
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "symbols/elf/elf_file.h"

struct pe_section {
    const char *name;
    uint32_t address, size;
    struct bytes bytes; // what the file has of it, which may be less than `size`
    bool is_code;
};

struct pe_symbol {
    const char *name;
    uint32_t address;
    bool is_exported, is_code;
};

struct pe_file {
    struct bytes file;
    uint16_t elf_machine; // ELF's number for its architecture, or 0
    bool is_library;
    uint64_t image_base; // which its DWARF counts from
    uint32_t entry_point;
    VEC(struct pe_section) sections;
    VEC(struct pe_symbol) symbols; // the exports, then the COFF symbols that GCC leaves in
    struct bytes functions;        // .pdata
    char *build_id;                // the GUID and age that tie it to a PDB, or NULL
    const char *pdb_path;          // where the linker wrote that, or NULL
    struct arena arena;
};

bool pe_is_recognised(struct bytes file);
// `file` must be followed by a zero byte. Returns what is wrong with it, or NULL. The sound parts
// of a damaged file stay usable.
const char *pe_parse(struct pe_file *pe, struct bytes file);
void pe_deinit(struct pe_file *pe);

// From an address to the end of its section; no bytes outside.
struct bytes pe_bytes_at(const struct pe_file *pe, uint64_t address);
bool pe_find_symbol(const struct pe_file *pe, const char *name, bool also_local, uint64_t *address);
