#include "symbols/dwarf/line_table.h"

#include "base/cursor.h"
#include "base/text.h"
#include "base/windows_path.h"
#include "symbols/elf/elf_file.h"

#include <dwarf.h>

enum {
    ROWS_PER_BOOKMARK = 48
};

// The line program's state just after it gave a row.
struct machine {
    uint64_t address;
    uint32_t file, line;
    uint32_t position;
    bool ends_sequence;
};

struct path_entry {
    const char *name;
    uint64_t folder;
    const char *path; // made on first use
};

typedef VEC(struct path_entry) path_vec;

struct line_table {
    struct bytes program, operand_counts;
    uint8_t instruction_size, line_range, first_special;
    int8_t line_base;
    const char *folder;
    path_vec folders, files;
    VEC(struct machine) bookmarks; // sorted by address
    // The last search that found a row. Listing a function's rows goes on from there each time.
    struct {
        size_t after; // the count of bookmarks up to its address
        uint64_t address;
        struct machine row;
    } last;
    struct arena arena;
};

struct header_reader {
    struct cursor in;
    const struct line_sections *sections;
    size_t offset_size;
};

static void read_old_paths(struct cursor *in, struct line_table *table)
{
    vec_push(&table->folders, (struct path_entry){ .name = "" });
    for (const char *name; *(name = cursor_string(in));)
        vec_push(&table->folders, (struct path_entry){ .name = name });
    vec_push(&table->files, (struct path_entry){ .name = "" });
    for (const char *name; *(name = cursor_string(in));) {
        vec_push(&table->files, (struct path_entry){ .name = name, .folder = cursor_uleb(in) });
        cursor_uleb(in); // time
        cursor_uleb(in); // size
    }
}

static void read_field(struct header_reader *reader, uint64_t form, const char **text,
                       uint64_t *number)
{
    struct cursor *in = &reader->in;
    switch (form) {
    case DW_FORM_string:
        *text = cursor_string(in);
        break;
    case DW_FORM_line_strp:
        *text =
            elf_string(reader->sections->line_strings, cursor_unsigned(in, reader->offset_size));
        break;
    case DW_FORM_strp:
        *text = elf_string(reader->sections->strings, cursor_unsigned(in, reader->offset_size));
        break;
    case DW_FORM_udata:
        *number = cursor_uleb(in);
        break;
    case DW_FORM_data1:
        *number = cursor_u8(in);
        break;
    case DW_FORM_data2:
        *number = cursor_u16(in);
        break;
    case DW_FORM_data4:
        *number = cursor_u32(in);
        break;
    case DW_FORM_data8:
        *number = cursor_u64(in);
        break;
    case DW_FORM_data16:
        cursor_skip(in, 16);
        break;
    case DW_FORM_block:
        cursor_skip(in, cursor_uleb(in));
        break;
    default:
        cursor_fail(in);
    }
}

static void read_described_paths(struct header_reader *reader, path_vec *paths)
{
    struct cursor *in = &reader->in;
    unsigned field_count = cursor_u8(in);
    struct cursor description = *in;
    for (unsigned i = 0; i < field_count * 2; i++)
        cursor_uleb(in);
    for (uint64_t left = cursor_uleb(in); left && field_count && !in->bad; left--) {
        struct path_entry entry = { .name = "" };
        struct cursor fields = description;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t meaning = cursor_uleb(&fields), number = 0;
            const char *text = "";
            read_field(reader, cursor_uleb(&fields), &text, &number);
            if (meaning == DW_LNCT_path)
                entry.name = text;
            else if (meaning == DW_LNCT_directory_index)
                entry.folder = number;
        }
        vec_push(paths, entry);
    }
}

static bool read_header(struct line_table *table, const struct line_sections *sections,
                        uint64_t offset)
{
    struct cursor section = cursor_over(sections->lines);
    cursor_skip(&section, offset);
    uint64_t length = cursor_u32(&section);
    size_t offset_size = length == UINT32_MAX ? 8 : 4;
    struct cursor unit = cursor_take(&section, offset_size == 8 ? cursor_u64(&section) : length);
    unsigned version = cursor_u16(&unit);
    if (version >= 5)
        cursor_skip(&unit, 2); // address and segment sizes
    struct header_reader reader = { cursor_take(&unit, cursor_unsigned(&unit, offset_size)),
                                    sections, offset_size };
    struct cursor *in = &reader.in;
    table->program = (struct bytes){ unit.at, MIN(unit.left, UINT32_MAX) };
    table->instruction_size = cursor_u8(in);
    cursor_skip(in, version >= 4 ? 2 : 1); // operations per instruction, default is_stmt
    table->line_base = (int8_t)cursor_u8(in);
    table->line_range = cursor_u8(in);
    table->first_special = cursor_u8(in);
    if (version < 2 || version > 5 || !table->line_range || !table->first_special)
        return false;
    table->operand_counts.size = table->first_special - 1U;
    table->operand_counts.data = cursor_skip(in, table->operand_counts.size);
    if (version >= 5) {
        read_described_paths(&reader, &table->folders);
        read_described_paths(&reader, &table->files);
    } else {
        read_old_paths(in, table);
    }
    return !in->bad;
}

// Both return whether the operation gives a row.
static bool run_extended(struct cursor *in, struct machine *machine)
{
    struct cursor operands = cursor_take(in, cursor_uleb(in));
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_set_address)
        machine->address = cursor_unsigned(&operands, MIN(operands.left, 8));
    machine->ends_sequence = opcode == DW_LNE_end_sequence;
    return machine->ends_sequence;
}

static bool run_standard(const struct line_table *table, uint8_t opcode, struct cursor *in,
                         struct machine *machine)
{
    switch (opcode) {
    case 0:
        return run_extended(in, machine);
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        machine->address += cursor_uleb(in) * table->instruction_size;
        break;
    case DW_LNS_advance_line:
        machine->line += (uint32_t)cursor_sleb(in);
        break;
    case DW_LNS_set_file:
        machine->file = (uint32_t)cursor_uleb(in);
        break;
    case DW_LNS_const_add_pc:
        machine->address +=
            (uint64_t)((255U - table->first_special) / table->line_range) * table->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        machine->address += cursor_u16(in);
        break;
    default:
        for (unsigned left = table->operand_counts.data[opcode - 1]; left; left--)
            cursor_uleb(in);
    }
    return false;
}

static bool next_row(const struct line_table *table, struct machine *machine)
{
    if (machine->ends_sequence)
        *machine = (struct machine){ .file = 1, .line = 1, .position = machine->position };
    struct cursor in = cursor_over(table->program);
    cursor_skip(&in, machine->position);
    bool has_row = false;
    while (in.left && !has_row) {
        uint8_t opcode = cursor_u8(&in);
        if (opcode < table->first_special) {
            has_row = run_standard(table, opcode, &in, machine);
            continue;
        }
        unsigned step = opcode - table->first_special;
        machine->address += (uint64_t)(step / table->line_range) * table->instruction_size;
        machine->line += (uint32_t)(table->line_base + (int)(step % table->line_range));
        has_row = true;
    }
    machine->position = (uint32_t)(table->program.size - in.left);
    return has_row;
}

static int compare_bookmarks(const void *left, const void *right)
{
    const struct machine *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address)
                                    : COMPARE(a->position, b->position);
}

// Runs one sequence. False when the program has no more.
static bool bookmark_sequence(struct line_table *table, struct machine *machine)
{
    size_t first = table->bookmarks.len;
    for (size_t row = 0; next_row(table, machine); row++) {
        if (!machine->ends_sequence) {
            if (row % ROWS_PER_BOOKMARK == 0)
                vec_push(&table->bookmarks, *machine);
            continue;
        }
        // The linker leaves the code that it dropped at address 0. And a bookmark at the very end
        // would hide a sequence that starts there.
        while (table->bookmarks.len > first &&
               (table->bookmarks.items[first].address == 0 ||
                vec_last(&table->bookmarks).address == machine->address))
            table->bookmarks.len--;
        return true;
    }
    return false;
}

struct line_table *line_table_create(const struct line_sections *sections, uint64_t offset,
                                     const char *folder)
{
    struct line_table *table = xcalloc(1, sizeof *table);
    table->folder = folder;
    if (!read_header(table, sections, offset)) {
        line_table_destroy(table);
        return NULL;
    }
    struct machine machine = { .ends_sequence = true };
    while (bookmark_sequence(table, &machine))
        continue;
    vec_sort(&table->bookmarks, compare_bookmarks);
    return table;
}

void line_table_destroy(struct line_table *table)
{
    if (!table)
        return;
    vec_free(&table->folders);
    vec_free(&table->files);
    vec_free(&table->bookmarks);
    arena_deinit(&table->arena);
    free(table);
}

bool line_table_find(struct line_table *table, uint64_t address, struct line_entry *found)
{
    size_t after = 0;
    for (size_t high = table->bookmarks.len; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (table->bookmarks.items[middle].address <= address)
            after = middle + 1;
        else
            high = middle;
    }
    if (!after)
        return false;
    bool goes_on = table->last.after == after && table->last.address <= address;
    struct machine row = goes_on ? table->last.row : table->bookmarks.items[after - 1], next = row;
    // Of several rows at one address, the last describes the instruction.
    while (!row.ends_sequence && next_row(table, &next)) {
        if (next.address > address) {
            *found = (struct line_entry){ row.address, next.address, row.file, row.line };
            table->last = (typeof(table->last)){ after, address, row };
            return true;
        }
        row = next;
    }
    return false;
}

const char *line_table_file(struct line_table *table, uint64_t index)
{
    if (index >= table->files.len || !*table->files.items[index].name)
        return "";
    struct path_entry *file = &table->files.items[index];
    if (file->path)
        return file->path;
    const char *folder =
        file->folder < table->folders.len ? table->folders.items[file->folder].name : "";
    // In version 5 the first folder repeats the compilation folder.
    const char *parts[] = { text_equal(folder, table->folder) ? "" : table->folder, folder,
                            file->name };
    AUTO_VEC buffer path = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        if (path_is_absolute(parts[i]))
            path.len = 0;
        else if (path.len)
            buffer_add_byte(&path, '/');
        buffer_add_text(&path, parts[i]);
    }
    char *text = buffer_text(&path);
    path_normalize(text);
    file->path = arena_text(&table->arena, text, strlen(text));
    return file->path;
}
