#include "symbols/elf/elf_file.h"

#include "base/cursor.h"
#include "base/text.h"
#include "os/file.h"

#include <stdio.h>

struct bytes elf_bytes(const struct elf_file *elf, uint64_t offset, uint64_t size)
{
    if (!size || offset > elf->file.size || size > elf->file.size - offset)
        return (struct bytes){ 0 };
    return (struct bytes){ elf->file.data + offset, size };
}

struct bytes elf_section_bytes(const struct elf_file *elf, const Elf64_Shdr *section)
{
    if (!section || section->sh_type == SHT_NOBITS)
        return (struct bytes){ 0 };
    return elf_bytes(elf, section->sh_offset, section->sh_size);
}

struct bytes elf_bytes_at(const struct elf_file *elf, uint64_t address)
{
    vec_for_each (segment, &elf->segments) {
        uint64_t inside = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && inside < segment->p_filesz)
            return elf_bytes(elf, segment->p_offset + inside, segment->p_filesz - inside);
    }
    return (struct bytes){ 0 };
}

static const char *parse_segments(struct elf_file *elf)
{
    const Elf64_Ehdr *header = &elf->header;
    if (!header->e_phnum)
        return NULL;
    struct bytes table = elf_bytes(elf, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    if (!table.size || header->e_phentsize != sizeof(Elf64_Phdr))
        return "its program headers are damaged";
    vec_append(&elf->segments, table.data, header->e_phnum);
    return NULL;
}

static const char *parse_sections(struct elf_file *elf)
{
    const Elf64_Ehdr *header = &elf->header;
    const char *damaged = "its section headers are damaged or cut off";
    if (!header->e_shoff)
        return NULL;
    Elf64_Shdr first;
    struct bytes table = elf_bytes(elf, header->e_shoff, sizeof first);
    if (!table.size || header->e_shentsize != sizeof first)
        return damaged;
    // Numbers too large for the file header stand in the first section's.
    memcpy(&first, table.data, sizeof first);
    uint64_t count = header->e_shnum ? header->e_shnum : first.sh_size;
    uint32_t names = header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx;
    if (count > UINT32_MAX || !elf_bytes(elf, header->e_shoff, count * sizeof first).size)
        return damaged;
    vec_append(&elf->sections, table.data, count);
    elf->section_names = elf_section_bytes(elf, elf_section_at(elf, names));
    if (!elf->section_names.size)
        return damaged;
    vec_for_each (section, &elf->sections)
        if (section->sh_type != SHT_NOBITS && section->sh_type != SHT_NULL && section->sh_size &&
            !elf_section_bytes(elf, section).size)
            return "a section lies outside the file";
    return NULL;
}

const char *elf_parse(struct elf_file *elf)
{
    struct bytes start = elf_bytes(elf, 0, sizeof elf->header);
    if (!start.size || memcmp(start.data, ELFMAG, SELFMAG) != 0)
        return "it is not an ELF file";
    if (start.data[EI_CLASS] != ELFCLASS64 || start.data[EI_DATA] != ELFDATA2LSB)
        return "it is not a 64-bit little-endian ELF file";
    memcpy(&elf->header, start.data, sizeof elf->header);
    const char *segment_problem = parse_segments(elf);
    const char *section_problem = parse_sections(elf);
    return segment_problem ? segment_problem : section_problem;
}

bool elf_open_fd(struct elf_file *elf, int fd)
{
    *elf = (struct elf_file){ 0 };
    if (fd >= 0 && mapped_file_init(&elf->file, fd) && !elf_parse(elf))
        return true;
    elf_deinit(elf);
    return false;
}

bool elf_open(struct elf_file *elf, const char *path)
{
    AUTO_CLOSE int fd = open_regular_file(path);
    return elf_open_fd(elf, fd);
}

void elf_deinit(struct elf_file *elf)
{
    mapped_file_deinit(&elf->file);
    vec_free(&elf->segments);
    vec_free(&elf->sections);
    *elf = (struct elf_file){ 0 };
}

const char *elf_string(struct bytes table, uint64_t offset)
{
    return offset < table.size ? (const char *)table.data + offset : "";
}

const Elf64_Shdr *elf_section_at(const struct elf_file *elf, uint64_t index)
{
    return index < elf->sections.len ? &elf->sections.items[index] : NULL;
}

const char *elf_section_name(const struct elf_file *elf, const Elf64_Shdr *section)
{
    return elf_string(elf->section_names, section->sh_name);
}

const Elf64_Shdr *elf_section_named(const struct elf_file *elf, const char *name)
{
    vec_for_each (section, &elf->sections)
        if (section->sh_type != SHT_NOBITS && text_equal(elf_section_name(elf, section), name))
            return section;
    return NULL;
}

const Elf64_Shdr *elf_section_of_type(const struct elf_file *elf, uint32_t type)
{
    vec_for_each (section, &elf->sections)
        if (section->sh_type == type)
            return section;
    return NULL;
}

char *hex_from_bytes(struct bytes bytes)
{
    char *text = xcalloc(bytes.size * 2 + 1, 1);
    for (size_t i = 0; i < bytes.size; i++)
        snprintf(text + i * 2, 3, "%02x", bytes.data[i]);
    return text;
}

static char *build_id_in_notes(struct bytes notes)
{
    struct cursor in = cursor_over(notes);
    while (in.left) {
        uint64_t name_size = cursor_u32(&in), size = cursor_u32(&in), type = cursor_u32(&in);
        const uint8_t *name = cursor_skip(&in, (name_size + 3) & ~UINT64_C(3));
        const uint8_t *content = cursor_skip(&in, (size + 3) & ~UINT64_C(3));
        if (!in.bad && type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0 &&
            size >= 2 && size <= 64)
            return hex_from_bytes((struct bytes){ content, size });
    }
    return NULL;
}

char *elf_build_id(const struct elf_file *elf)
{
    char *id = NULL;
    vec_for_each (section, &elf->sections)
        if (!id && section->sh_type == SHT_NOTE)
            id = build_id_in_notes(elf_section_bytes(elf, section));
    vec_for_each (segment, &elf->segments)
        if (!id && segment->p_type == PT_NOTE)
            id = build_id_in_notes(elf_bytes(elf, segment->p_offset, segment->p_filesz));
    return id;
}

struct elf_symbols elf_symbols_of(const struct elf_file *elf, const Elf64_Shdr *table)
{
    if (!table)
        return (struct elf_symbols){ 0 };
    struct bytes entries = elf_section_bytes(elf, table);
    struct bytes names = elf_section_bytes(elf, elf_section_at(elf, table->sh_link));
    return (struct elf_symbols){ entries, names, entries.size / sizeof(Elf64_Sym) };
}

Elf64_Sym elf_symbol(const struct elf_symbols *symbols, size_t index)
{
    Elf64_Sym symbol = { 0 };
    if (index < symbols->count)
        memcpy(&symbol, symbols->entries.data + index * sizeof symbol, sizeof symbol);
    return symbol;
}

static bool symbol_is(const struct elf_symbols *symbols, size_t index, const char *name,
                      Elf64_Sym *found)
{
    *found = elf_symbol(symbols, index);
    return found->st_shndx != SHN_UNDEF &&
           text_equal(elf_string(symbols->names, found->st_name), name);
}

static bool find_by_gnu_hash(struct bytes table, const struct elf_symbols *symbols,
                             const char *name, Elf64_Sym *found)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    struct cursor in = cursor_over(table);
    uint64_t bucket_count = cursor_u32(&in), first_hashed = cursor_u32(&in);
    uint64_t filter_words = cursor_u32(&in);
    cursor_skip(&in, 4 + filter_words * 8);
    struct cursor buckets = cursor_take(&in, bucket_count * 4);
    if (in.bad || !bucket_count)
        return false;
    cursor_skip(&buckets, hash % bucket_count * 4);
    uint64_t index = cursor_u32(&buckets);
    if (!index || index < first_hashed)
        return false;
    cursor_skip(&in, (index - first_hashed) * 4);
    for (; !in.bad; index++) {
        uint32_t entry = cursor_u32(&in);
        if ((entry | 1) == (hash | 1) && symbol_is(symbols, index, name, found))
            return true;
        if (entry & 1)
            break;
    }
    return false;
}

bool elf_find_symbol(const struct elf_file *elf, uint32_t type, const char *name, Elf64_Sym *found)
{
    struct elf_symbols symbols = elf_symbols_of(elf, elf_section_of_type(elf, type));
    const Elf64_Shdr *hashes = elf_section_of_type(elf, SHT_GNU_HASH);
    if (type == SHT_DYNSYM && hashes)
        return find_by_gnu_hash(elf_section_bytes(elf, hashes), &symbols, name, found);
    if (!symbols.names.size || !memmem(symbols.names.data, symbols.names.size, name, strlen(name)))
        return false;
    for (size_t i = 1; i < symbols.count; i++)
        if (symbol_is(&symbols, i, name, found))
            return true;
    return false;
}
