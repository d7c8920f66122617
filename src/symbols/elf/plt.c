// Names the stubs (PLT) and slots (GOT) through which code reaches other libraries. Those of a file
// for an architecture with no decoder stay unnamed.
#include "arch/decoder.h"
#include "base/text.h"
#include "symbols/elf/symbol_table.h"

static const char *relocation_name(const struct elf_file *elf, const struct symbol_table *table,
                                   const Elf64_Shdr *section, uint64_t slot)
{
    const struct decoder *decoder = decoder_of_elf_machine(elf->header.e_machine);
    struct bytes entries = elf_section_bytes(elf, section);
    // Named relocations follow the relative ones, which may number hundreds of thousands.
    for (size_t index = entries.size / sizeof(Elf64_Rela); index-- > 0;) {
        Elf64_Rela entry;
        memcpy(&entry, entries.data + index * sizeof entry, sizeof entry);
        if (ELF64_R_TYPE(entry.r_info) == decoder->relative_relocation)
            break;
        if (entry.r_offset != slot)
            continue;
        struct symbol resolver;
        if (ELF64_R_TYPE(entry.r_info) == decoder->resolver_relocation)
            return symbol_table_find(table, (uint64_t)entry.r_addend, &resolver) ? resolver.name
                                                                                 : "";
        struct elf_symbols symbols = elf_symbols_of(elf, elf_section_at(elf, section->sh_link));
        return elf_string(symbols.names, elf_symbol(&symbols, ELF64_R_SYM(entry.r_info)).st_name);
    }
    return "";
}

const char *got_slot_name(const struct elf_file *elf, const struct symbol_table *table,
                          uint64_t slot)
{
    if (!decoder_of_elf_machine(elf->header.e_machine))
        return "";
    const char *name = "";
    bool in_table = false;
    vec_for_each (section, &elf->sections)
        in_table |= slot - section->sh_addr < section->sh_size &&
                    text_starts_with(elf_section_name(elf, section), ".got");
    vec_for_each (section, &elf->sections)
        if (in_table && !*name && section->sh_type == SHT_RELA && (section->sh_flags & SHF_ALLOC))
            name = relocation_name(elf, table, section, slot);
    return name;
}

bool plt_find_stub(const struct elf_file *elf, const struct symbol_table *table, uint64_t address,
                   struct arena *arena, struct symbol *found)
{
    const struct decoder *decoder = decoder_of_elf_machine(elf->header.e_machine);
    if (!decoder)
        return false;
    vec_for_each (section, &elf->sections) {
        if (address - section->sh_addr >= section->sh_size ||
            !(section->sh_flags & SHF_EXECINSTR) ||
            !text_starts_with(elf_section_name(elf, section), ".plt"))
            continue;
        struct section plt = { elf_section_bytes(elf, section), section->sh_addr };
        struct plt_stub stub = decoder->plt_stub(plt, section->sh_entsize, address);
        const char *target = got_slot_name(elf, table, stub.slot);
        AUTO_FREE char *name =
            xasprintf("%.*s@plt", (int)strcspn(*target ? target : "lazy_binding", "@"),
                      *target ? target : "lazy_binding");
        *found = (struct symbol){ arena_text(arena, name, strlen(name)), stub.start, stub.limit };
        return true;
    }
    return false;
}
