#include "symbols/elf/loaded_image.h"

#include "base/cursor.h"
#include "base/text.h"
#include "os/file.h"
#include "symbols/module_internal.h"

#define LARGEST_IMAGE (UINT64_C(2) << 30)

// Where the file's first page is mapped, or 0.
static uint64_t find_base(struct process_memory memory, uint64_t address)
{
    CLEANUP(memory_maps_deinit) struct memory_maps maps = { 0 };
    memory.target->list_maps(memory.target, memory.tid, &maps);
    struct maps_entry first = { 0 };
    vec_for_each (entry, &maps.entries) {
        // Segments of a small file may all begin in its first page.
        if (entry->inode && !entry->file_offset && entry->inode != first.inode)
            first = *entry;
        if (address < entry->limit)
            return address >= entry->start && entry->inode == first.inode ? first.start : 0;
    }
    return 0;
}

struct rebuild {
    struct process_memory memory;
    uint64_t bias;
    Elf64_Ehdr header;
    VEC(Elf64_Phdr) segments;
    buffer image;
};

static bool read_headers(struct rebuild *rebuild, uint64_t base)
{
    Elf64_Ehdr *header = &rebuild->header;
    if (memory_read(rebuild->memory, base, header, sizeof *header) != sizeof *header ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phentsize != sizeof(Elf64_Phdr))
        return false;
    vec_resize(&rebuild->segments, header->e_phnum);
    size_t size = header->e_phnum * sizeof(Elf64_Phdr);
    if (memory_read(rebuild->memory, base + header->e_phoff, rebuild->segments.items, size) != size)
        return false;
    vec_for_each (segment, &rebuild->segments) {
        rebuild->bias = base - (segment->p_vaddr - segment->p_offset);
        if (segment->p_type == PT_LOAD)
            return true;
    }
    return false;
}

static bool copy_segments(struct rebuild *rebuild)
{
    vec_resize(&rebuild->image, sizeof rebuild->header);
    vec_for_each (segment, &rebuild->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_offset > LARGEST_IMAGE || segment->p_filesz > LARGEST_IMAGE)
            return false;
        vec_resize(&rebuild->image, MAX(rebuild->image.len, segment->p_offset + segment->p_filesz));
        size_t got = memory_read(rebuild->memory, rebuild->bias + segment->p_vaddr,
                                 rebuild->image.items + segment->p_offset, segment->p_filesz);
        if (got < segment->p_filesz && segment->p_flags & PF_X)
            return false;
    }
    return true;
}

// The image from a link-time address to the end of its segment.
static struct bytes bytes_at(const struct rebuild *rebuild, uint64_t address)
{
    vec_for_each (segment, &rebuild->segments) {
        uint64_t inside = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && inside < segment->p_filesz)
            return (struct bytes){ rebuild->image.items + segment->p_offset + inside,
                                   segment->p_filesz - inside };
    }
    return (struct bytes){ 0 };
}

static uint64_t dynamic_value(const struct rebuild *rebuild, uint64_t wanted)
{
    vec_for_each (segment, &rebuild->segments) {
        if (segment->p_type != PT_DYNAMIC)
            continue;
        struct cursor in = cursor_over(bytes_at(rebuild, segment->p_vaddr));
        for (uint64_t tag; (tag = cursor_u64(&in)) != DT_NULL;) {
            uint64_t value = cursor_u64(&in);
            if (tag == wanted)
                return value;
        }
    }
    return 0;
}

// glibc's loader adds the bias to these addresses, and musl's does not.
static struct bytes dynamic_table(const struct rebuild *rebuild, uint64_t tag)
{
    uint64_t address = dynamic_value(rebuild, tag);
    return address ? bytes_at(rebuild, address >= rebuild->bias ? address - rebuild->bias : address)
                   : (struct bytes){ 0 };
}

// Only the hash tables tell how long the symbol table is.
static uint64_t count_symbols(const struct rebuild *rebuild)
{
    struct cursor in = cursor_over(dynamic_table(rebuild, DT_HASH));
    if (cursor_u32(&in))
        return cursor_u32(&in);
    in = cursor_over(dynamic_table(rebuild, DT_GNU_HASH));
    uint32_t buckets = cursor_u32(&in), first_hashed = cursor_u32(&in), last = 0;
    cursor_skip(&in, 4 + (size_t)cursor_u32(&in) * 8);
    for (uint32_t i = 0; i < buckets && !in.bad; i++) {
        uint32_t start = cursor_u32(&in);
        last = MAX(last, start);
    }
    if (last < first_hashed)
        return first_hashed;
    cursor_skip(&in, (size_t)(last - first_hashed) * 4);
    while (!(cursor_u32(&in) & 1) && !in.bad)
        last++;
    return (uint64_t)last + 1;
}

static Elf64_Shdr section_over(const struct rebuild *rebuild, uint32_t type, struct bytes bytes,
                               uint64_t size)
{
    return (Elf64_Shdr){ .sh_type = type,
                         .sh_offset =
                             bytes.size ? (uint64_t)(bytes.data - rebuild->image.items) : 0,
                         .sh_size = MIN(size, bytes.size) };
}

enum {
    NONE,
    SYMBOLS,
    STRINGS,
    NAMES,
    CODE,
    COUNT
};

// Symbols name their sections by number, so the functions move to one that spans everything.
static void gather_functions(buffer *image, const Elf64_Shdr *table)
{
    for (size_t i = 0; i < table->sh_size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        uint8_t *at = image->items + table->sh_offset + i * sizeof symbol;
        memcpy(&symbol, at, sizeof symbol);
        unsigned type = ELF64_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx != SHN_UNDEF)
            symbol.st_shndx = type == STT_FUNC || type == STT_GNU_IFUNC ? CODE : SHN_ABS;
        memcpy(at, &symbol, sizeof symbol);
    }
}

// Section headers are never loaded.
static void add_sections(struct rebuild *rebuild)
{
    Elf64_Shdr sections[COUNT] = {
        [SYMBOLS] = section_over(rebuild, SHT_DYNSYM, dynamic_table(rebuild, DT_SYMTAB),
                                 count_symbols(rebuild) * sizeof(Elf64_Sym)),
        [STRINGS] = section_over(rebuild, SHT_STRTAB, dynamic_table(rebuild, DT_STRTAB),
                                 dynamic_value(rebuild, DT_STRSZ)),
        [NAMES] = { .sh_type = SHT_STRTAB, .sh_offset = rebuild->image.len, .sh_size = 1 },
        [CODE] = { .sh_type = SHT_NOBITS, .sh_flags = SHF_EXECINSTR, .sh_size = UINT64_MAX },
    };
    gather_functions(&rebuild->image, &sections[SYMBOLS]);
    sections[SYMBOLS].sh_link = STRINGS;
    sections[SYMBOLS].sh_entsize = sizeof(Elf64_Sym);
    vec_resize(&rebuild->image, (rebuild->image.len + 8) & ~(size_t)7);
    rebuild->header.e_shoff = rebuild->image.len;
    rebuild->header.e_shentsize = sizeof(Elf64_Shdr);
    rebuild->header.e_shnum = COUNT;
    rebuild->header.e_shstrndx = NAMES;
    buffer_add(&rebuild->image, sections, sizeof sections);
    memcpy(rebuild->image.items, &rebuild->header, sizeof rebuild->header);
}

// An upgrade often puts the same build back, and that has all the names.
static struct module *prefer_same_build(struct module *rebuilt, int fd, const char *path)
{
    struct module *successor = fd < 0 ? NULL : module_open_file(fd, path);
    bool same = successor && text_equal(module_build_id(successor), module_build_id(rebuilt));
    module_destroy(same ? rebuilt : successor);
    return same ? successor : rebuilt;
}

static bool has_code_at(const struct rebuild *rebuild, uint64_t address)
{
    vec_for_each (segment, &rebuild->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            address - rebuild->bias - segment->p_vaddr < segment->p_filesz)
            return true;
    return false;
}

// With an `address` other than 0, there must be code at that.
static struct module *rebuild_module(struct process_memory memory, uint64_t base, uint64_t address,
                                     const char *path, const char *problem)
{
    struct rebuild rebuild = { .memory = memory };
    struct module *module = NULL;
    if (base && read_headers(&rebuild, base) && (!address || has_code_at(&rebuild, address)) &&
        copy_segments(&rebuild)) {
        add_sections(&rebuild);
        module = module_open_image(buffer_bytes(&rebuild.image), path);
        free(module->problem);
        module->problem = xasprintf("%s, which leaves only the names that it exports", problem);
        module->is_gone = true;
    }
    vec_free(&rebuild.segments);
    vec_free(&rebuild.image);
    return module;
}

struct module *module_from_process(struct process_memory memory, uint64_t start, const char *path,
                                   int successor_fd)
{
    struct module *module = rebuild_module(memory, find_base(memory, start), 0, path,
                                           "it was removed or replaced after it was loaded");
    return module ? prefer_same_build(module, successor_fd, path) : NULL;
}

struct module *module_from_memory(struct process_memory memory, uint64_t base, uint64_t address,
                                  const char *name)
{
    return rebuild_module(memory, base, address, name, "it exists only in the process's memory");
}
