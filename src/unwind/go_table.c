#include "unwind/go_table.h"

#include "base/cursor.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    LIST_OF_INLINED_CALLS = 2,
    DATA_OF_INLINE_TREE = 3,
};

static struct cursor cursor_at(struct bytes bytes, uint64_t offset)
{
    struct cursor in = cursor_over(bytes);
    cursor_skip(&in, offset);
    return in;
}

static struct bytes bytes_from(struct bytes bytes, uint64_t offset)
{
    struct cursor in = cursor_at(bytes, offset);
    return (struct bytes){ in.at, in.left };
}

static uint32_t item(struct bytes array, uint64_t index)
{
    struct cursor in = cursor_at(array, index * 4);
    return cursor_u32(&in);
}

bool go_table_init(struct go_table *table, struct bytes bytes)
{
    struct cursor in = cursor_over(bytes);
    uint32_t magic = cursor_u32(&in);
    cursor_u16(&in);
    *table = (struct go_table){ .instruction_size = cursor_u8(&in),
                                .has_start_lines = magic == MAGIC_1_20 };
    unsigned pointer_size = cursor_u8(&in);
    uint64_t count = cursor_u64(&in);
    cursor_skip(&in, 16);
    struct bytes *parts[] = { &table->names, &table->unit_files, &table->file_names, &table->values,
                              &table->functions };
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        *parts[i] = bytes_from(bytes, cursor_u64(&in));
    if ((magic == MAGIC_1_18 || magic == MAGIC_1_20) && pointer_size == 8 &&
        count < table->functions.size / 8)
        table->count = count;
    return table->count;
}

const char *go_table_name(const struct go_table *table, uint32_t offset)
{
    struct cursor in = cursor_at(table->names, offset);
    return cursor_string(&in);
}

static bool read_function(const struct go_table *table, uint32_t offset,
                          struct go_function *function)
{
    struct cursor in = cursor_at(table->functions, offset + UINT64_C(4));
    function->name = go_table_name(table, cursor_u32(&in));
    cursor_skip(&in, 8);
    function->frame_sizes = cursor_u32(&in);
    function->files = cursor_u32(&in);
    function->lines = cursor_u32(&in);
    uint64_t list_count = cursor_u32(&in);
    function->unit = cursor_u32(&in);
    function->start_line = table->has_start_lines ? cursor_u32(&in) : 0;
    cursor_u8(&in);
    unsigned flags = cursor_u16(&in) & 0xff, data_count = cursor_u8(&in);
    function->is_outermost = flags & FLAG_TOP_FRAME;
    function->switches_stacks = flags & FLAG_WRITES_SP;
    struct cursor lists = cursor_take(&in, list_count * 4);
    function->inlined_calls = item((struct bytes){ lists.at, lists.left }, LIST_OF_INLINED_CALLS);
    if (data_count > DATA_OF_INLINE_TREE)
        function->inline_tree =
            bytes_from(table->data, item((struct bytes){ in.at, in.left }, DATA_OF_INLINE_TREE));
    return !in.bad;
}

// The index has each function's address and the offset of its record, and then the end of the last.
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
    uint64_t inside = address - table->text, after = 0;
    for (uint64_t high = table->count; after < high;) {
        uint64_t middle = after + (high - after) / 2;
        if (item(table->functions, 2 * middle) <= inside)
            after = middle + 1;
        else
            high = middle;
    }
    if (!after || inside >= item(table->functions, 2 * after))
        return false;
    *function = (struct go_function){ .start = table->text + item(table->functions, 2 * after - 2),
                                      .limit = table->text + item(table->functions, 2 * after) };
    return read_function(table, item(table->functions, 2 * after - 1), function);
}

// A list is pairs of a change of value, in zigzag form, and the number of instructions that have
// it.
int32_t go_table_value(const struct go_table *table, const struct go_function *function,
                       uint32_t list, uint64_t address)
{
    struct cursor in = cursor_at(table->values, list);
    uint32_t value = UINT32_MAX;
    for (uint64_t at = function->start; list;) {
        uint32_t change = (uint32_t)cursor_uleb(&in);
        if (in.bad || (!change && at != function->start))
            break;
        value += change >> 1 ^ -(change & 1);
        at += cursor_uleb(&in) * table->instruction_size;
        if (address < at)
            return (int32_t)value;
    }
    return -1;
}

const char *go_table_file(const struct go_table *table, const struct go_function *function,
                          uint64_t address)
{
    int32_t number = go_table_value(table, function, function->files, address);
    if (number < 0)
        return "";
    struct cursor in =
        cursor_at(table->file_names, item(table->unit_files, (uint64_t)function->unit + number));
    return cursor_string(&in);
}
