#include "symbols/dwarf/lone_units.h"

#include "base/cursor.h"

#include <dwarf.h>

enum {
    FEWEST_UNITS = 64,
    MOST_KINDS = 128, // of entries; their codes then take one byte
    VERSION = 4,
    HEADER_SIZE = 11,
    ABSENT = -1,
};

// Where a unit's own entry has its addresses, counting from its code.
struct root_layout {
    bool is_known;
    int low_pc, high_pc, ranges;
};

static int size_of_form(uint64_t form)
{
    switch (form) {
    case DW_FORM_flag_present:
        return 0;
    case DW_FORM_data1:
        return 1;
    case DW_FORM_data2:
        return 2;
    case DW_FORM_data4:
    case DW_FORM_strp:
    case DW_FORM_sec_offset:
        return 4;
    case DW_FORM_addr:
        return 8;
    default:
        return ABSENT;
    }
}

static bool may_leave_unit(uint64_t form)
{
    return form == DW_FORM_ref_addr || form == DW_FORM_indirect || form > DW_FORM_flag_present;
}

static void place_attribute(struct root_layout *layout, uint64_t name, uint64_t form, int at)
{
    layout->is_known &= size_of_form(form) != ABSENT;
    if (name == DW_AT_low_pc) {
        layout->low_pc = at;
        layout->is_known &= form == DW_FORM_addr;
    } else if (name == DW_AT_high_pc) {
        layout->high_pc = at;
        layout->is_known &= form == DW_FORM_data4;
    } else if (name == DW_AT_ranges) {
        layout->ranges = at;
        layout->is_known &= form == DW_FORM_sec_offset;
    }
}

// Reads the first table of abbreviations. False if any of them can refer to another unit.
static bool read_layouts(struct bytes abbreviations, struct root_layout layouts[MOST_KINDS])
{
    struct cursor in = cursor_over(abbreviations);
    for (uint64_t code; (code = cursor_uleb(&in));) {
        struct root_layout layout = { cursor_uleb(&in) == DW_TAG_compile_unit, ABSENT, ABSENT,
                                      ABSENT };
        cursor_u8(&in); // whether it has children
        for (int at = 1;;) {
            uint64_t name = cursor_uleb(&in), form = cursor_uleb(&in);
            if (!name)
                break;
            if (may_leave_unit(form) || at > UINT16_MAX)
                return false;
            place_attribute(&layout, name, form, at);
            at += MAX(size_of_form(form), 0);
        }
        if (code < MOST_KINDS)
            layouts[code] = layout;
    }
    return !in.bad;
}

static uint64_t field_at(struct cursor *entry, int offset, size_t size)
{
    if (offset == ABSENT)
        return 0;
    struct cursor field = *entry;
    cursor_skip(&field, (size_t)offset);
    uint64_t value = cursor_unsigned(&field, size);
    entry->bad |= field.bad;
    return value;
}

static bool add_listed_ranges(struct lone_units *units, struct bytes lists, uint64_t offset,
                              uint64_t base, uint32_t unit)
{
    struct cursor in = cursor_over(lists);
    cursor_skip(&in, offset);
    // Damage could make every unit share one long list.
    while (units->ranges.len < units->info.size) {
        uint64_t start = cursor_u64(&in), limit = cursor_u64(&in);
        if (!start && !limit)
            return !in.bad;
        if (start == UINT64_MAX) // a change of base
            return false;
        vec_push(&units->ranges, (struct unit_range){ base + start, base + limit, unit });
    }
    return false;
}

static bool add_unit(struct lone_units *units, struct cursor in, uint32_t unit,
                     const struct root_layout *layouts, struct bytes lists)
{
    if (cursor_u16(&in) != VERSION || cursor_u32(&in) != 0 || cursor_u8(&in) != sizeof(uint64_t))
        return false;
    uint64_t code = field_at(&in, 0, 1);
    if (code >= MOST_KINDS || !layouts[code].is_known)
        return false;
    struct root_layout layout = layouts[code];
    uint64_t start = field_at(&in, layout.low_pc, 8), size = field_at(&in, layout.high_pc, 4);
    if (layout.low_pc != ABSENT && layout.high_pc != ABSENT)
        vec_push(&units->ranges, (struct unit_range){ start, start + size, unit });
    else if (layout.ranges != ABSENT &&
             !add_listed_ranges(units, lists, field_at(&in, layout.ranges, 4), start, unit))
        return false;
    return !in.bad;
}

bool lone_units_init(struct lone_units *units, const struct bytes sections[DEBUG_SECTION_COUNT])
{
    *units = (struct lone_units){ .info = sections[DEBUG_INFO] };
    struct root_layout layouts[MOST_KINDS] = { 0 };
    bool is_plain = units->info.size < INT32_MAX && read_layouts(sections[DEBUG_ABBREV], layouts);
    size_t count = 0;
    for (struct cursor in = cursor_over(units->info); is_plain && in.left; count++) {
        uint32_t unit = (uint32_t)(units->info.size - in.left);
        struct cursor content = cursor_take(&in, cursor_u32(&in));
        is_plain = !in.bad && add_unit(units, content, unit, layouts, sections[DEBUG_RANGES]);
    }
    if (is_plain && count >= FEWEST_UNITS)
        units->shown = (struct bytes){ xcalloc(1, units->info.size), units->info.size };
    else
        lone_units_deinit(units);
    return units->shown.data;
}

void lone_units_deinit(struct lone_units *units)
{
    vec_free(&units->ranges);
    free((void *)units->shown.data);
    *units = (struct lone_units){ 0 };
}

bool lone_units_show(struct lone_units *units, Dwarf *dwarf, uint32_t unit, Dwarf_Die *entry)
{
    struct cursor in = cursor_over(units->info);
    cursor_skip(&in, unit);
    size_t size = cursor_u32(&in) + sizeof(uint32_t), at = units->copied;
    // The file may have been written over since it was listed.
    if (size > units->info.size - unit || size > units->shown.size - at)
        return false;
    memcpy((uint8_t *)units->shown.data + at, units->info.data + unit, size);
    units->copied += size;
    return dwarf_offdie(dwarf, at + HEADER_SIZE, entry);
}
