#include "symbols/elf/go.h"

#include "base/cursor.h"

// Words of the runtime's `moduledata`, which begins with the addresses of the table and its names.
enum {
    WORD_OF_NAMES = 1,
    WORD_OF_TEXT = 22,
    WORD_OF_FUNCTION_DATA = 40, // from Go 1.20 on
};

enum {
    LONGEST_HEADER = 128,
    INLINED_CALL_BYTES = 16,
    MAX_INLINE_DEPTH = 256,
};

static uint64_t word_at(struct cursor in, size_t index)
{
    cursor_skip(&in, index * 8);
    return cursor_u64(&in);
}

// The table has a section of its own only in some kinds of link, and newer versions leave the start
// of the code out of it. So the search is for the record that points to both.
static bool search_data(const struct elf_file *elf, struct cursor in, struct go_table *table)
{
    for (; in.left; cursor_skip(&in, 8)) {
        uint64_t address = word_at(in, 0), header_size = word_at(in, WORD_OF_NAMES) - address;
        if (!header_size || header_size > LONGEST_HEADER)
            continue;
        struct bytes bytes = elf_bytes_at(elf, address);
        if (!go_table_init(table, bytes) || table->names.data != bytes.data + header_size)
            continue;
        table->text = word_at(in, WORD_OF_TEXT);
        if (table->has_start_lines)
            table->data = elf_bytes_at(elf, word_at(in, WORD_OF_FUNCTION_DATA));
        return true;
    }
    return false;
}

void go_find_table(const struct elf_file *elf, struct go_table *table)
{
    static const char *const homes[] = { ".go.module", ".noptrdata" };
    for (size_t i = 0; i < ARRAY_LEN(homes); i++)
        if (search_data(elf, cursor_over(elf_section_bytes(elf, elf_section_named(elf, homes[i]))),
                        table))
            return;
    *table = (struct go_table){ 0 };
}

// Names `frame` after the call that is inlined at `*address`, and moves that to its call site.
static bool leave_inlined_call(const struct go_table *table, const struct go_function *function,
                               uint64_t *address, struct source_frame *frame)
{
    int32_t index = go_table_value(table, function, function->inlined_calls, *address);
    if (index < 0)
        return false;
    struct cursor in = cursor_over(function->inline_tree);
    cursor_skip(&in, (uint64_t)index * INLINED_CALL_BYTES);
    uint32_t padding = cursor_u32(&in) >> 8, name = cursor_u32(&in), site = cursor_u32(&in);
    uint32_t start_line = cursor_u32(&in);
    // A later Go may move the trees, and then these are other bytes.
    if (in.bad || padding || site >= function->limit - function->start ||
        (name && *go_table_name(table, name - 1)))
        return false;
    frame->name = go_table_name(table, name);
    frame->start_line = known_line(start_line);
    *address = function->start + site;
    return true;
}

void go_frames(const struct go_table *table, uint64_t address, frame_vec *frames)
{
    struct go_function function;
    bool is_inlined = go_table_find(table, address, &function);
    for (size_t depth = 0; is_inlined; depth++) {
        struct source_frame frame = {
            .name = function.name,
            .linkage_name = "",
            .file = go_table_file(table, &function, address),
            .line = known_line((uint32_t)go_table_value(table, &function, function.lines, address)),
            .start_line = known_line(function.start_line),
        };
        is_inlined =
            depth < MAX_INLINE_DEPTH && leave_inlined_call(table, &function, &address, &frame);
        // The line of an inlined call that cannot be named is not one of this function's.
        if (!is_inlined && go_table_value(table, &function, function.inlined_calls, address) >= 0) {
            frame.file = go_table_file(table, &function, function.start);
            frame.line = 0;
        }
        vec_push(frames, frame);
    }
}
