// The headers of a 64-bit little-endian ELF file, copied and checked against its size. All bytes
// and strings that these functions give point into the file, and last until elf_deinit.
#pragma once

#include "base/buffer.h"
#include "os/mapped_file.h"

#include <elf.h>

struct elf_file {
    struct mapped_file file;
    Elf64_Ehdr header;
    VEC(Elf64_Phdr) segments;
    VEC(Elf64_Shdr) sections;
    struct bytes section_names;
};

// Reads the headers of `elf->file`. Returns what is wrong with them, or NULL. The sound parts of a
// damaged file stay usable.
const char *elf_parse(struct elf_file *elf);
// False unless `path` is a regular file with sound headers.
bool elf_open(struct elf_file *elf, const char *path);
// The same for an open file. `fd` stays the caller's, and may be closed at once.
bool elf_open_fd(struct elf_file *elf, int fd);
void elf_deinit(struct elf_file *elf);

// These give empty bytes for anything that lies outside the file. `section` may be NULL.
struct bytes elf_bytes(const struct elf_file *elf, uint64_t offset, uint64_t size);
struct bytes elf_section_bytes(const struct elf_file *elf, const Elf64_Shdr *section);
// From a link-time address to the end of its segment.
struct bytes elf_bytes_at(const struct elf_file *elf, uint64_t address);

const Elf64_Shdr *elf_section_at(const struct elf_file *elf, uint64_t index);
// These skip sections that have no bytes in the file.
const Elf64_Shdr *elf_section_named(const struct elf_file *elf, const char *name);
const Elf64_Shdr *elf_section_of_type(const struct elf_file *elf, uint32_t type);
const char *elf_section_name(const struct elf_file *elf, const Elf64_Shdr *section);

// The GNU build id in hexadecimal, or NULL. The caller frees it.
char *elf_build_id(const struct elf_file *elf);
char *hex_from_bytes(struct bytes bytes);

struct elf_symbols {
    struct bytes entries, names;
    size_t count;
};

// `table` may be NULL.
struct elf_symbols elf_symbols_of(const struct elf_file *elf, const Elf64_Shdr *table);
// All zeros for an index past the end.
Elf64_Sym elf_symbol(const struct elf_symbols *symbols, size_t index);
// "" for an offset past the end.
const char *elf_string(struct bytes table, uint64_t offset);
// Finds a defined symbol in .dynsym or .symtab, by `type`.
bool elf_find_symbol(const struct elf_file *elf, uint32_t type, const char *name, Elf64_Sym *found);

// Linux has pages of 4, 16 or 64 KB.
enum {
    ELF_SMALLEST_PAGE = 4 << 10,
    ELF_LARGEST_PAGE = 64 << 10
};

// The largest with which the segment can be loaded.
static inline uint64_t segment_largest_page(const Elf64_Phdr *segment)
{
    uint64_t page = ELF_LARGEST_PAGE;
    while (page > ELF_SMALLEST_PAGE && page > segment->p_align)
        page /= 4;
    return page;
}
