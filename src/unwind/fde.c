#include "unwind/fde.h"

#include <dwarf.h>

struct entry {
    struct cursor body;
    bool is_common;
    uint64_t common_offset; // where a function's CIE is
    uint64_t next_offset;
};

struct common {
    uint8_t pointer_encoding;
    bool has_augmentation_data;
};

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

static uint64_t read_pointer(const struct section *section, struct cursor *cursor, uint8_t encoding)
{
    if (cursor->bad)
        return 0;
    uint64_t here = section->address + (uint64_t)(cursor->at - section->bytes.data);
    uint64_t value = read_encoded(cursor, encoding);
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        return here + value;
    if (encoding & 0x70)
        cursor_fail(cursor);
    return value;
}

static bool read_entry(const struct section *section, bool debug, uint64_t offset,
                       struct entry *entry)
{
    struct cursor cursor = cursor_over(section->bytes);
    cursor_skip(&cursor, offset);
    uint64_t length = cursor_u32(&cursor);
    bool wide = length == UINT32_MAX;
    if (wide)
        length = cursor_u64(&cursor);
    uint64_t id_offset = section->bytes.size - cursor.left;
    entry->body = cursor_take(&cursor, length);
    entry->next_offset = id_offset + length;
    uint64_t id = cursor_unsigned(&entry->body, wide && debug ? 8 : 4);
    entry->is_common = debug ? id == (wide ? UINT64_MAX : UINT32_MAX) : id == 0;
    entry->common_offset = debug ? id : id_offset - id;
    return !entry->body.bad;
}

static bool parse_common(struct cursor body, struct common *common, struct fde *fde)
{
    uint8_t version = cursor_u8(&body);
    const char *augmentation = cursor_string(&body);
    if (version >= 4)
        cursor_skip(&body, 2); // the sizes of an address and of a segment selector
    fde->code_alignment = cursor_uleb(&body);
    fde->data_alignment = cursor_sleb(&body);
    fde->return_column = version == 1 ? cursor_u8(&body) : cursor_uleb(&body);
    *common = (struct common){ DW_EH_PE_absptr, augmentation[0] == 'z' };
    if (augmentation[0] && !common->has_augmentation_data)
        return false;
    struct cursor data = cursor_take(&body, common->has_augmentation_data ? cursor_uleb(&body) : 0);
    for (const char *letter = augmentation; *letter; letter++) {
        if (*letter == 'R')
            common->pointer_encoding = cursor_u8(&data);
        else if (*letter == 'L')
            cursor_u8(&data);
        else if (*letter == 'P')
            read_encoded(&data, cursor_u8(&data));
        else if (*letter == 'S')
            fde->is_signal_frame = true;
    }
    fde->common_program = body;
    return !body.bad && !data.bad;
}

static bool parse_fde(const struct unwind_tables *tables, bool debug, uint64_t offset,
                      struct fde *fde)
{
    const struct section *section = debug ? &tables->debug_frame : &tables->eh_frame;
    struct entry entry, common_entry;
    struct common common;
    *fde = (struct fde){ 0 };
    if (!read_entry(section, debug, offset, &entry) || entry.is_common ||
        !read_entry(section, debug, entry.common_offset, &common_entry) ||
        !common_entry.is_common || !parse_common(common_entry.body, &common, fde))
        return false;
    fde->start = read_pointer(section, &entry.body, common.pointer_encoding);
    fde->limit = fde->start + read_encoded(&entry.body, common.pointer_encoding);
    if (common.has_augmentation_data)
        cursor_skip(&entry.body, cursor_uleb(&entry.body));
    fde->program = entry.body;
    return !entry.body.bad && fde->start < fde->limit;
}

// The sorted pairs of .eh_frame_hdr, or no bytes when it has none in the usual encoding.
static struct bytes search_table(const struct section *header)
{
    struct cursor cursor = cursor_over(header->bytes);
    uint8_t version = cursor_u8(&cursor), frame_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor), table_encoding = cursor_u8(&cursor);
    read_encoded(&cursor, frame_encoding);
    uint64_t count = read_encoded(&cursor, count_encoding);
    if (cursor.bad || version != 1 || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        count > cursor.left / 8)
        return (struct bytes){ 0 };
    return (struct bytes){ cursor.at, count * 8 };
}

static uint64_t table_field(const struct section *header, struct bytes table, size_t field)
{
    int32_t relative;
    memcpy(&relative, table.data + field * sizeof relative, sizeof relative);
    return header->address + (uint64_t)relative;
}

static bool covers(const struct fde *fde, uint64_t address)
{
    return address >= fde->start && address < fde->limit;
}

bool fde_find_listed(const struct unwind_tables *tables, uint64_t address, struct fde *fde)
{
    const struct section *header = &tables->eh_frame_hdr;
    struct bytes table = search_table(header);
    size_t low = 0, high = table.size / 8;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table_field(header, table, 2 * middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low &&
           parse_fde(tables, false,
                     table_field(header, table, 2 * low - 1) - tables->eh_frame.address, fde) &&
           covers(fde, address);
}

static void index_section(const struct unwind_tables *tables, bool debug, struct fde_index *index)
{
    const struct section *section = debug ? &tables->debug_frame : &tables->eh_frame;
    struct entry entry;
    struct fde fde;
    for (uint64_t offset = 0; offset < UINT32_MAX && read_entry(section, debug, offset, &entry);
         offset = entry.next_offset)
        if (parse_fde(tables, debug, offset, &fde) &&
            fde.start) // the linker leaves discarded code at 0
            vec_push(&index->places, (struct fde_place){ fde.start, (uint32_t)offset, debug });
}

static int compare_places(const void *a, const void *b)
{
    return COMPARE(((const struct fde_place *)a)->start, ((const struct fde_place *)b)->start);
}

static bool find_in_index(const struct unwind_tables *tables, struct fde_index *index,
                          uint64_t address, struct fde *fde)
{
    if (!index->built) {
        if (!search_table(&tables->eh_frame_hdr).size)
            index_section(tables, false, index);
        index_section(tables, true, index);
        vec_sort(&index->places, compare_places);
        index->built = true;
    }
    size_t count = vec_count_up_to(&index->places, start, address);
    const struct fde_place *place = count ? &index->places.items[count - 1] : NULL;
    return place && parse_fde(tables, place->in_debug_frame, place->offset, fde);
}

bool fde_find(const struct unwind_tables *tables, struct fde_index *index, uint64_t address,
              struct fde *fde)
{
    return fde_find_listed(tables, address, fde) ||
           (find_in_index(tables, index, address, fde) && covers(fde, address));
}

void fde_index_deinit(struct fde_index *index)
{
    vec_free(&index->places);
}
