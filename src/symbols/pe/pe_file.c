#include "symbols/pe/pe_file.h"

#include "base/cursor.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    HEADER_OFFSET_AT = 0x3c,
    SIGNATURE = 'P' | 'E' << 8,
    MAGIC_64_BIT = 0x20b,
    MACHINE_X86_64 = 0x8664,
    MACHINE_AARCH64 = 0xaa64,
    FILE_IS_LIBRARY = 0x2000,
    SECTION_IS_EXECUTABLE = 0x20000000,
    MOST_SECTIONS = 96, // the loader's limit

    EXPORT_DIRECTORY = 0,
    EXCEPTION_DIRECTORY = 3,
    DEBUG_DIRECTORY = 6,

    SHORT_NAME_SIZE = 8,
    SYMBOL_SIZE = 18,
    CLASS_EXTERNAL = 2,
    CLASS_STATIC = 3,
    TYPE_FUNCTION = 0x20,
    DEBUG_ENTRY_SIZE = 28,
    DEBUG_TYPE_CODEVIEW = 2,
};

struct directory {
    uint32_t address, size;
};

// The parts of the file that only the parser needs.
struct tables {
    struct directory directories[DEBUG_DIRECTORY + 1];
    struct bytes symbols, strings;
};

static struct cursor cursor_at(struct bytes bytes, uint64_t offset)
{
    struct cursor in = cursor_over(bytes);
    cursor_skip(&in, offset);
    return in;
}

static struct bytes take_up_to(struct cursor in, uint64_t size)
{
    return (struct bytes){ in.left ? in.at : NULL, MIN(in.left, size) };
}

bool pe_is_recognised(struct bytes file)
{
    return bytes_start_with(file, "MZ");
}

struct bytes pe_bytes_at(const struct pe_file *pe, uint64_t address)
{
    vec_for_each (section, &pe->sections)
        if (address - section->address < section->bytes.size)
            return take_up_to(cursor_at(section->bytes, address - section->address), UINT64_MAX);
    return (struct bytes){ 0 };
}

static struct cursor directory_bytes(const struct pe_file *pe, struct directory directory)
{
    return cursor_over(take_up_to(cursor_over(pe_bytes_at(pe, directory.address)), directory.size));
}

static const char *short_name(struct pe_file *pe, const uint8_t *name)
{
    return arena_text(&pe->arena, (const char *)name, strnlen((const char *)name, SHORT_NAME_SIZE));
}

static const char *parse_sections(struct pe_file *pe, struct cursor in, size_t count,
                                  struct bytes strings)
{
    const char *problem = NULL;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *name = cursor_skip(&in, SHORT_NAME_SIZE);
        uint32_t size = cursor_u32(&in), address = cursor_u32(&in);
        uint32_t stored_size = cursor_u32(&in), offset = cursor_u32(&in);
        cursor_skip(&in, 12);
        uint32_t flags = cursor_u32(&in);
        if (in.bad || i == MOST_SECTIONS)
            return "its section headers are damaged or cut off";
        // In the file a section is padded, or lacks its trailing zeros.
        uint32_t wanted = MIN(size ?: stored_size, stored_size);
        struct pe_section section = { short_name(pe, name), address, size ?: stored_size,
                                      take_up_to(cursor_at(pe->file, offset), wanted),
                                      flags & SECTION_IS_EXECUTABLE };
        if (section.name[0] == '/')
            section.name = elf_string(strings, strtoul(section.name + 1, NULL, 10));
        if (section.bytes.size < wanted)
            problem = "it is cut off";
        vec_push(&pe->sections, section);
    }
    return problem;
}

static bool is_in_code(const struct pe_file *pe, uint32_t address)
{
    vec_for_each (section, &pe->sections)
        if (address - section->address < section->size)
            return section->is_code;
    return false;
}

static void parse_exports(struct pe_file *pe, struct directory directory)
{
    struct cursor in = directory_bytes(pe, directory);
    cursor_skip(&in, 20);
    uint32_t address_count = cursor_u32(&in), name_count = cursor_u32(&in);
    struct bytes addresses = pe_bytes_at(pe, cursor_u32(&in));
    struct cursor names = cursor_over(pe_bytes_at(pe, cursor_u32(&in)));
    struct cursor indices = cursor_over(pe_bytes_at(pe, cursor_u32(&in)));
    for (uint32_t i = 0; !in.bad && !names.bad && !indices.bad && i < name_count; i++) {
        const char *name = elf_string(pe_bytes_at(pe, cursor_u32(&names)), 0);
        uint32_t index = cursor_u16(&indices);
        struct cursor entry = cursor_at(addresses, index * sizeof(uint32_t));
        uint32_t address = cursor_u32(&entry);
        // An address inside the directory is that of a text, which names another DLL's export.
        if (*name && address && index < address_count &&
            address - directory.address >= directory.size)
            vec_push(&pe->symbols,
                     (struct pe_symbol){ name, address, true, is_in_code(pe, address) });
    }
}

static void parse_symbols(struct pe_file *pe, const struct tables *tables)
{
    for (struct cursor in = cursor_over(tables->symbols); in.left >= SYMBOL_SIZE;) {
        const uint8_t *name = in.at;
        uint32_t first_bytes = cursor_u32(&in), string = cursor_u32(&in), offset = cursor_u32(&in);
        size_t index = (size_t)cursor_u16(&in) - 1;
        uint16_t type = cursor_u16(&in);
        uint8_t class = cursor_u8(&in), extra_entries = cursor_u8(&in);
        cursor_skip(&in, (uint64_t)extra_entries * SYMBOL_SIZE);
        if (index >= pe->sections.len || (class != CLASS_EXTERNAL && class != CLASS_STATIC))
            continue;
        const struct pe_section *section = &pe->sections.items[index];
        const char *text = first_bytes ? short_name(pe, name) : elf_string(tables->strings, string);
        // Each object file adds a symbol for its part of a section, and the linker adds marks.
        bool is_mark = class == CLASS_STATIC ? text[0] == '.'
                                             : type != TYPE_FUNCTION && section->is_code &&
                                                   text_ends_with(text, "__");
        if (*text && !is_mark && offset < section->size)
            vec_push(&pe->symbols, (struct pe_symbol){ text, section->address + offset, false,
                                                       section->is_code });
    }
}

static void parse_debug_entries(struct pe_file *pe, struct cursor in)
{
    while (in.left >= DEBUG_ENTRY_SIZE && !pe->build_id) {
        cursor_skip(&in, 12);
        uint32_t type = cursor_u32(&in), size = cursor_u32(&in);
        cursor_skip(&in, 4);
        struct bytes record = take_up_to(cursor_at(pe->file, cursor_u32(&in)), size);
        if (type != DEBUG_TYPE_CODEVIEW || !bytes_start_with(record, "RSDS"))
            continue;
        // The order of a symbol server's folder names.
        struct cursor id = cursor_at(record, strlen("RSDS"));
        uint32_t first = cursor_u32(&id), second = cursor_u16(&id), third = cursor_u16(&id);
        uint64_t rest = __builtin_bswap64(cursor_u64(&id));
        uint32_t age = cursor_u32(&id);
        if (!id.bad)
            pe->build_id =
                xasprintf("%08x%04x%04x%016" PRIx64 "%x", first, second, third, rest, age);
        const char *path = cursor_string(&id);
        pe->pdb_path = *path ? path : NULL;
    }
}

static bool parse_optional_header(struct pe_file *pe, struct cursor in, struct tables *tables)
{
    if (cursor_u16(&in) != MAGIC_64_BIT)
        return false;
    cursor_skip(&in, 14);
    pe->entry_point = cursor_u32(&in);
    cursor_skip(&in, 4);
    pe->image_base = cursor_u64(&in);
    cursor_skip(&in, 76);
    for (size_t i = 0, count = cursor_u32(&in); i < MIN(count, ARRAY_LEN(tables->directories));
         i++) {
        tables->directories[i].address = cursor_u32(&in);
        tables->directories[i].size = cursor_u32(&in);
    }
    return true;
}

const char *pe_parse(struct pe_file *pe, struct bytes file)
{
    *pe = (struct pe_file){ .file = file };
    struct cursor in = cursor_at(file, HEADER_OFFSET_AT);
    in = cursor_at(file, cursor_u32(&in));
    if (cursor_u32(&in) != SIGNATURE)
        return "its PE header is damaged or cut off";
    uint16_t machine = cursor_u16(&in), section_count = cursor_u16(&in);
    cursor_skip(&in, 4);
    uint64_t symbols_at = cursor_u32(&in), symbols_size = (uint64_t)cursor_u32(&in) * SYMBOL_SIZE;
    uint16_t header_size = cursor_u16(&in);
    pe->is_library = cursor_u16(&in) & FILE_IS_LIBRARY;
    struct tables tables = { 0 };
    if (!parse_optional_header(pe, cursor_take(&in, header_size), &tables))
        return in.bad ? "its PE header is damaged or cut off" : "it is not a 64-bit PE file";
    pe->elf_machine = machine == MACHINE_X86_64    ? EM_X86_64
                      : machine == MACHINE_AARCH64 ? EM_AARCH64
                                                   : EM_NONE;
    if (symbols_at) {
        tables.symbols = take_up_to(cursor_at(file, symbols_at), symbols_size);
        tables.strings = take_up_to(cursor_at(file, symbols_at + symbols_size), UINT64_MAX);
    }
    const char *problem = parse_sections(pe, in, section_count, tables.strings);
    parse_exports(pe, tables.directories[EXPORT_DIRECTORY]);
    parse_symbols(pe, &tables);
    parse_debug_entries(pe, directory_bytes(pe, tables.directories[DEBUG_DIRECTORY]));
    // Other architectures lay their entries out otherwise.
    if (machine == MACHINE_X86_64)
        pe->functions =
            take_up_to(directory_bytes(pe, tables.directories[EXCEPTION_DIRECTORY]), UINT64_MAX);
    return problem ?: symbols_at && !tables.strings.size ? "it is cut off" : NULL;
}

void pe_deinit(struct pe_file *pe)
{
    vec_free(&pe->sections);
    vec_free(&pe->symbols);
    free(pe->build_id);
    arena_deinit(&pe->arena);
}

bool pe_find_symbol(const struct pe_file *pe, const char *name, bool also_local, uint64_t *address)
{
    vec_for_each (symbol, &pe->symbols) {
        if (!symbol->is_exported && !also_local)
            break;
        if (text_equal(symbol->name, name)) {
            *address = symbol->address;
            return true;
        }
    }
    return false;
}
