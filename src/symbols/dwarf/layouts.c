#include "symbols/dwarf/layouts.h"

#include "base/text.h"
#include "symbols/elf/debug_file.h"
#include "symbols/module_internal.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    DEEPEST_NESTING = 8 // of members without a name
};

struct layouts {
    struct elf_file file;
    Elf *elf;
    Dwarf *dwarf;
    // The last one that was found.
    char *struct_name;
    Dwarf_Die definition;
};

static bool open_same_build(const struct module *module, struct elf_file *file)
{
    AUTO_FREE char *path = xasprintf("%s%s", module->root ?: "", module->path);
    if (!elf_open(file, path))
        return false;
    AUTO_FREE char *expected = elf_build_id(&module->elf);
    AUTO_FREE char *found = elf_build_id(file);
    if (text_equal(found ?: "", expected ?: "") && file->file.size == module->elf.file.size)
        return true;
    elf_deinit(file);
    return false;
}

static bool open_debug_file(const struct module *module, struct elf_file *file)
{
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *mismatch = NULL;
    if (elf_section_named(&module->elf, ".debug_info"))
        return open_same_build(module, file);
    return debug_file_find(&module->elf, module->path, (struct search_path){ .root = module->root },
                           file, &path, &mismatch);
}

struct layouts *layouts_open(const struct module *module)
{
    struct elf_file file = { 0 };
    if (!open_debug_file(module, &file))
        return NULL;
    struct layouts *layouts = xcalloc(1, sizeof *layouts);
    layouts->file = file;
    elf_version(EV_CURRENT);
    // libelf changes the header of a section that it inflates.
    if (mapped_file_allow_writes(&layouts->file.file, file.header.e_shoff,
                                 file.sections.len * sizeof(Elf64_Shdr)))
        layouts->elf = elf_memory((char *)layouts->file.file.data, file.file.size);
    layouts->dwarf = layouts->elf ? dwarf_begin_elf(layouts->elf, DWARF_C_READ, NULL) : NULL;
    if (layouts->dwarf)
        return layouts;
    layouts_close(layouts);
    return NULL;
}

void layouts_close(struct layouts *layouts)
{
    if (!layouts)
        return;
    dwarf_end(layouts->dwarf);
    elf_end(layouts->elf);
    elf_deinit(&layouts->file);
    free(layouts->struct_name);
    free(layouts);
}

static bool find_definition(struct layouts *layouts, const char *name)
{
    if (layouts->struct_name && text_equal(layouts->struct_name, name))
        return true;
    Dwarf_Die unit, die;
    for (Dwarf_CU *at = NULL; !dwarf_get_units(layouts->dwarf, at, &at, NULL, NULL, &unit, NULL);)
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
