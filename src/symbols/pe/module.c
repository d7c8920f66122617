// Makes a module of a PE file.
#include "base/text.h"
#include "symbols/module_internal.h"
#include "symbols/pe/unwind_info.h"

static bool find_row(const void *pe, uint64_t address, bool is_return, struct unwind_row *row)
{
    return pe_unwind_row(pe, address, is_return, row);
}

// Lists the DWARF sections as an ELF file would, for the readers of DWARF. Their names are too long
// for a PE section's header, so they lie in the file, after the symbols.
static void list_debug_sections(const struct pe_file *pe, struct elf_file *elf)
{
    elf->section_names = pe->file;
    vec_for_each (section, &pe->sections) {
        uintptr_t name = (uintptr_t)section->name - (uintptr_t)pe->file.data;
        if (text_starts_with(section->name, ".debug_") && name < pe->file.size &&
            section->bytes.size)
            vec_push(&elf->sections,
                     (Elf64_Shdr){ .sh_name = (uint32_t)name,
                                   .sh_type = SHT_PROGBITS,
                                   .sh_offset = (uint64_t)(section->bytes.data - pe->file.data),
                                   .sh_size = section->bytes.size });
    }
}

const char *module_read_pe(struct module *module)
{
    struct pe_file *pe = module->pe = xmalloc(sizeof *pe);
    const char *problem =
        pe_parse(pe, (struct bytes){ module->elf.file.data, module->elf.file.size });
    vec_for_each (section, &pe->sections) {
        if (section->is_code && section->bytes.size)
            module_add_code(module, section->address, section->bytes);
        vec_push(&module->loaded, (struct loaded_range){ section->address, section->bytes.size });
    }
    list_debug_sections(pe, &module->elf);
    // A mapping's offset is into the image, which makes it an address.
    module->file_offset = module->start;
    module->build_id = pe->build_id ? xstrdup(pe->build_id) : NULL;
    module->elf.header = (Elf64_Ehdr){ .e_type = pe->sections.len ? ET_DYN : ET_NONE,
                                       .e_machine = pe->elf_machine,
                                       .e_entry = pe->entry_point };
    module->tables.loaded = module->loaded.items;
    module->tables.loaded_count = module->loaded.len;
    module->tables.foreign = (struct foreign_tables){ pe, find_row, pe_leaf_row };
    return problem;
}
