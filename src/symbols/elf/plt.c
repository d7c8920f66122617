// Names the stubs and slots through which code reaches other libraries.
#include "base/text.h"
#include "symbols/elf/symbol_table.h"

static const char *relocation_name(const struct elf_file *elf, const struct symbol_table *table,
                                   const Elf64_Shdr *section, uint64_t slot)
{
    struct bytes entries = elf_section_bytes(elf, section);
    // Named relocations follow the relative ones, which may number hundreds of thousands.
    for (size_t index = entries.size / sizeof(Elf64_Rela); index-- > 0;) {
        Elf64_Rela entry;
        memcpy(&entry, entries.data + index * sizeof entry, sizeof entry);
        if (ELF64_R_TYPE(entry.r_info) == R_X86_64_RELATIVE)
            break;
        if (entry.r_offset != slot)
            continue;
        struct symbol resolver;
        if (ELF64_R_TYPE(entry.r_info) == R_X86_64_IRELATIVE)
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

// Where the stub's `jmp *slot(%rip)` reads its target, or 0.
static uint64_t stub_slot(struct bytes stub, uint64_t address)
{
    enum {
        JUMP_BYTES = 6
    };
    for (size_t at = 0; at + JUMP_BYTES <= stub.size; at++) {
        if (stub.data[at] != 0xff || stub.data[at + 1] != 0x25)
            continue;
        int32_t distance;
        memcpy(&distance, stub.data + at + 2, sizeof distance);
        return address + at + JUMP_BYTES + (uint64_t)distance;
    }
    return 0;
}

bool plt_find_stub(const struct elf_file *elf, const struct symbol_table *table, uint64_t address,
                   struct arena *arena, struct symbol *found)
{
    vec_for_each (section, &elf->sections) {
        uint64_t inside = address - section->sh_addr;
        if (inside >= section->sh_size || !(section->sh_flags & SHF_EXECINSTR) ||
            !text_starts_with(elf_section_name(elf, section), ".plt"))
            continue;
        uint64_t size = section->sh_entsize == 8 ? 8 : 16;
        uint64_t start = address - inside % size;
        struct bytes stub = elf_bytes(elf, section->sh_offset + inside - inside % size, size);
        const char *target = got_slot_name(elf, table, stub_slot(stub, start));
        AUTO_FREE char *name =
            xasprintf("%.*s@plt", (int)strcspn(*target ? target : "lazy_binding", "@"),
                      *target ? target : "lazy_binding");
        *found = (struct symbol){ arena_text(arena, name, strlen(name)), start, start + size };
        return true;
    }
    return false;
}
