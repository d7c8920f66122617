#include "symbols/dwarf/layouts.h"

#include "base/text.h"
#include "symbols/dwarf/sections.h"
#include "symbols/elf/debug_file.h"
#include "symbols/module_internal.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    DEEPEST_NESTING = 8 // of members without a name
};

struct layouts {
    struct elf_file debug_file; // unless the module has its own debug information
    struct debug_sections sections;
    struct dwarf_view view;
    // The last one that was found.
    char *struct_name;
    Dwarf_Die definition;
};

struct layouts *layouts_open(const struct module *module)
{
    struct layouts *layouts = xcalloc(1, sizeof *layouts);
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *mismatch = NULL;
    bool is_separate = !elf_has_dwarf(&module->elf);
    if (is_separate)
        debug_file_find(&module->elf, module->path, (struct search_path){ .root = module->root },
                        &layouts->debug_file, &path, &mismatch);
    debug_sections_read(&layouts->sections, is_separate ? &layouts->debug_file : &module->elf,
                        false);
    if (dwarf_view_open(&layouts->view, layouts->sections.of, false))
        return layouts;
    layouts_close(layouts);
    return NULL;
}

void layouts_close(struct layouts *layouts)
{
    if (!layouts)
        return;
    dwarf_view_close(&layouts->view);
    debug_sections_deinit(&layouts->sections);
    elf_deinit(&layouts->debug_file);
    free(layouts->struct_name);
    free(layouts);
}

static bool find_definition(struct layouts *layouts, const char *name)
{
    if (layouts->struct_name && text_equal(layouts->struct_name, name))
        return true;
    Dwarf_Die unit, die;
    for (Dwarf_CU *at = NULL;
         !dwarf_get_units(layouts->view.dwarf, at, &at, NULL, NULL, &unit, NULL);)
        for (int end = dwarf_child(&unit, &die); !end; end = dwarf_siblingof(&die, &die))
            if (dwarf_tag(&die) == DW_TAG_structure_type &&
                text_equal(dwarf_diename(&die) ?: "", name) && dwarf_bytesize(&die) > 0) {
                free(layouts->struct_name);
                layouts->struct_name = xstrdup(name);
                layouts->definition = die;
                return true;
            }
    return false;
}

static bool type_of(Dwarf_Die *member, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(member, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) >= 0;
}

// On success `type` becomes the member's, and its place is added to `offset`.
static bool enter_member(Dwarf_Die *type, const char *name, unsigned depth, Dwarf_Word *offset)
{
    Dwarf_Die member, inner;
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
        if (dwarf_tag(&member) != DW_TAG_member || !type_of(&member, &inner))
            continue;
        Dwarf_Attribute attribute;
        Dwarf_Word place = 0; // as in a union, whose members state none
        dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &place);
        const char *own_name = dwarf_diename(&member);
        if (own_name ? text_equal(own_name, name)
                     : depth < DEEPEST_NESTING && enter_member(&inner, name, depth + 1, &place)) {
            *offset += place;
            *type = inner;
            return true;
        }
    }
    return false;
}

struct member layouts_member(struct layouts *layouts, const char *struct_name, const char *path)
{
    if (!layouts || !find_definition(layouts, struct_name))
        return (struct member){ 0 };
    Dwarf_Die type = layouts->definition;
    Dwarf_Word offset = 0, size;
    AUTO_FREE char *names = xstrdup(path);
    for (char *rest = *names ? names : NULL, *name; (name = strsep(&rest, "."));)
        if (!enter_member(&type, name, 0, &offset))
            return (struct member){ 0 };
    if (dwarf_aggregate_size(&type, &size) != 0 || size > INT32_MAX || offset > INT32_MAX)
        return (struct member){ 0 };
    return (struct member){ (uint32_t)offset, (uint32_t)size };
}
