#include "symbols/dwarf/split.h"

#include "base/cursor.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/windows_path.h"
#include "symbols/dwarf/names.h"
#include "symbols/elf/compressed.h"

#include <dwarf.h>

// A .dwo file or a package.
struct split_file {
    struct elf_file elf;
    struct debug_sections sections;
    struct bytes index; // empty for a .dwo file
    buffer unpacked_index;
};

struct split_unit {
    struct split_file own_file; // unless it is in a package
    struct dwarf_view view;
    Dwarf_Die die;
};

struct split_units {
    const struct debug_sections *main;
    const char *binary_path, *debug_path;
    struct search_path search;
    VEC(struct split_file) packages;
    bool has_sought_packages;
    struct u64_map by_skeleton, skeletons;
    char *missing;
};

struct split_units *split_units_create(const struct debug_sections *main, const char *binary_path,
                                       const char *debug_path, struct search_path search)
{
    struct split_units units = { main, binary_path, debug_path, search, .missing = NULL };
    return xmemdup(&units, sizeof units);
}

static bool open_file(struct split_file *file, const char *path)
{
    *file = (struct split_file){ 0 };
    if (!elf_open(&file->elf, path))
        return false;
    debug_sections_read(&file->sections, &file->elf, true);
    file->index = elf_section_content(&file->elf, elf_section_named(&file->elf, ".debug_cu_index"),
                                      &file->unpacked_index);
    return true;
}

static void close_file(struct split_file *file)
{
    debug_sections_deinit(&file->sections);
    vec_free(&file->unpacked_index);
    elf_deinit(&file->elf);
}

void split_units_destroy(struct split_units *units)
{
    if (!units)
        return;
    uint64_t key, value;
    for (size_t at = 0; u64_map_next(&units->by_skeleton, &at, &key, &value);) {
        struct split_unit *unit = (struct split_unit *)(uintptr_t)value;
        dwarf_view_close(&unit->view);
        close_file(&unit->own_file);
        free(unit);
    }
    vec_for_each (package, &units->packages)
        close_file(package);
    vec_free(&units->packages);
    u64_map_deinit(&units->by_skeleton);
    u64_map_deinit(&units->skeletons);
    free(units->missing);
    free(units);
}

static struct bytes part_of(struct bytes whole, uint64_t offset, uint64_t size)
{
    return offset < whole.size
               ? (struct bytes){ whole.data + offset, MIN(size, whole.size - offset) }
               : (struct bytes){ 0 };
}

// The section that a column of a package's index stands for, or -1. GNU's index has version 2.
static int section_of_column(uint32_t column, unsigned version)
{
    if (column == DW_SECT_RNGLISTS && version >= 5)
        return DEBUG_RNGLISTS;
    return column == DW_SECT_INFO          ? DEBUG_INFO
           : column == DW_SECT_ABBREV      ? DEBUG_ABBREV
           : column == DW_SECT_STR_OFFSETS ? DEBUG_STR_OFFSETS
                                           : -1;
}

// Narrows a package's sections to one unit's parts. The index has a header, the units' ids, the row
// of each, the columns' meanings, and then a table of offsets and one of sizes.
static bool narrow_to_unit(struct bytes index, uint64_t id, struct bytes *sections)
{
    struct cursor in = cursor_over(index);
    unsigned version = cursor_u32(&in) & 0xffff;
    uint64_t row_bytes = cursor_u32(&in) * UINT64_C(4), row_count = cursor_u32(&in);
    uint64_t slot_count = cursor_u32(&in), row = 0;
    struct cursor ids = cursor_take(&in, slot_count * 8), rows = cursor_take(&in, slot_count * 4);
    struct cursor columns = cursor_take(&in, row_bytes);
    struct cursor offsets = cursor_take(&in, row_count * row_bytes);
    struct cursor sizes = cursor_take(&in, row_count * row_bytes);
    while (!in.bad && !row && ids.left) {
        uint32_t its_row = cursor_u32(&rows);
        row = cursor_u64(&ids) == id ? its_row : 0;
    }
    if (!row || row > row_count)
        return false;
    cursor_skip(&offsets, (row - 1) * row_bytes);
    cursor_skip(&sizes, (row - 1) * row_bytes);
    while (columns.left) {
        int section = section_of_column(cursor_u32(&columns), version);
        uint32_t offset = cursor_u32(&offsets), size = cursor_u32(&sizes);
        if (section >= 0)
            sections[section] = part_of(sections[section], offset, size);
    }
    return true;
}

// The unit's share of one of the binary's own sections begins where its skeleton says.
static struct bytes from_base(struct bytes section, Dwarf_Die *skeleton, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word base = 0;
    dwarf_formudata(dwarf_attr(skeleton, name, &attribute), &base);
    return part_of(section, base, UINT64_MAX);
}

static bool open_unit(const struct split_units *units, Dwarf_Die *skeleton,
                      const struct split_file *file, struct split_unit *unit)
{
    Dwarf_Half version;
    uint64_t id, its_id;
    struct bytes sections[DEBUG_SECTION_COUNT];
    memcpy(sections, file->sections.of, sizeof sections);
    if (dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, NULL, NULL) != 0 ||
        (file->index.size && !narrow_to_unit(file->index, id, sections)))
        return false;
    const struct bytes *main = units->main->of;
    sections[DEBUG_TYPES] = (struct bytes){ 0 };
    sections[DEBUG_ADDR] =
        from_base(main[DEBUG_ADDR], skeleton, version >= 5 ? DW_AT_addr_base : DW_AT_GNU_addr_base);
    sections[DEBUG_RANGES] = from_base(main[DEBUG_RANGES], skeleton, DW_AT_GNU_ranges_base);
    if (!dwarf_view_open(&unit->view, sections, true))
        return false;
    Dwarf_Die die;
    for (Dwarf_CU *at = NULL; !dwarf_get_units(unit->view.dwarf, at, &at, NULL, NULL, &die, NULL);)
        if (!dwarf_cu_info(at, NULL, NULL, NULL, NULL, &its_id, NULL, NULL) && its_id == id &&
            die.addr) {
            unit->die = die;
            return true;
        }
    dwarf_view_close(&unit->view);
    return false;
}

static void open_packages(struct split_units *units)
{
    CLEANUP(string_vec_free) string_vec paths = { 0 };
    AUTO_FREE char *name = xasprintf("%s.dwp", path_basename(units->binary_path));
    debug_file_list_places(name, units->binary_path, units->search, &paths);
    if (!text_equal(units->debug_path, units->binary_path))
        vec_push(&paths, xasprintf("%s.dwp", units->debug_path));
    struct split_file package;
    vec_for_each (path, &paths)
        if (open_file(&package, *path))
            vec_push(&units->packages, package);
    units->has_sought_packages = true;
}

static void find_unit(struct split_units *units, Dwarf_Die *skeleton, const char *name,
                      struct split_unit *unit)
{
    if (!units->has_sought_packages)
        open_packages(units);
    vec_for_each (package, &units->packages)
        if (open_unit(units, skeleton, package, unit))
            return;

    const char *folder = path_is_absolute(name) ? "" : die_text(skeleton, DW_AT_comp_dir);
    AUTO_FREE char *built_at = xasprintf("%s%s%s", folder, *folder ? "/" : "", name);
    CLEANUP(string_vec_free) string_vec paths = { 0 };
    debug_file_list_places(built_at, units->binary_path, units->search, &paths);
    if (*folder)
        debug_file_list_places(name, units->binary_path, units->search, &paths);
    vec_for_each (path, &paths) {
        if (open_file(&unit->own_file, *path) && open_unit(units, skeleton, &unit->own_file, unit))
            return;
        close_file(&unit->own_file);
    }
    if (!units->missing)
        units->missing = xstrdup(built_at);
}

Dwarf_Die split_units_complete(struct split_units *units, Dwarf_Die skeleton)
{
    struct split_unit *unit = u64_map_pointer(&units->by_skeleton, (uintptr_t)skeleton.cu);
    if (unit)
        return unit->die;
    unit = xcalloc(1, sizeof *unit);
    unit->die = skeleton;
    *u64_map_slot(&units->by_skeleton, (uintptr_t)skeleton.cu) = (uintptr_t)unit;
    const char *name = die_text(&skeleton, DW_AT_dwo_name);
    name = *name ? name : die_text(&skeleton, DW_AT_GNU_dwo_name);
    if (*name)
        find_unit(units, &skeleton, name, unit);
    if (unit->view.dwarf)
        *u64_map_slot(&units->skeletons, (uintptr_t)unit->die.cu) = (uintptr_t)skeleton.cu;
    return unit->die;
}

Dwarf_CU *split_units_skeleton(const struct split_units *units, Dwarf_CU *unit)
{
    return u64_map_pointer(&units->skeletons, (uintptr_t)unit);
}

const char *split_units_missing(const struct split_units *units)
{
    return units->missing;
}
