#include "symbols/dwarf/sections.h"

#include "base/text.h"
#include "symbols/elf/compressed.h"

#include <stddef.h>
#include <stdio.h>

static const char *const kinds[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = "info",
    [DEBUG_TYPES] = "types",
    [DEBUG_ABBREV] = "abbrev",
    [DEBUG_STR] = "str",
    [DEBUG_STR_OFFSETS] = "str_offsets",
    [DEBUG_LINE] = "line",
    [DEBUG_LINE_STR] = "line_str",
    [DEBUG_ADDR] = "addr",
    [DEBUG_RANGES] = "ranges",
    [DEBUG_RNGLISTS] = "rnglists",
};

bool elf_has_dwarf(const struct elf_file *elf)
{
    return elf_section_named(elf, ".debug_info") || elf_section_named(elf, ".zdebug_info");
}

// Of several with one name it gives the last, since compilers write type units first.
static const Elf64_Shdr *find_section(const struct elf_file *elf, const char *kind, bool is_split)
{
    for (size_t i = elf->sections.len; i--;) {
        const Elf64_Shdr *section = &elf->sections.items[i];
        const char *name = elf_section_name(elf, section);
        if (!text_starts_with(name, ".debug_") && !text_starts_with(name, ".zdebug_"))
            continue;
        name = strchr(name, '_') + 1;
        if (text_starts_with(name, kind) && text_equal(name + strlen(kind), is_split ? ".dwo" : ""))
            return section;
    }
    return NULL;
}

void debug_sections_read(struct debug_sections *sections, const struct elf_file *elf, bool is_split)
{
    *sections = (struct debug_sections){ 0 };
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        struct bytes *bytes = &sections->of[i];
        *bytes =
            elf_section_content(elf, find_section(elf, kinds[i], is_split), &sections->unpacked[i]);
        // Readers of strings trust that each has an end.
        while ((i == DEBUG_STR || i == DEBUG_LINE_STR) && bytes->size &&
               bytes->data[bytes->size - 1])
            bytes->size--;
    }
}

void debug_sections_deinit(struct debug_sections *sections)
{
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        vec_free(&sections->unpacked[i]);
}

// An ELF file in which each section is one byte long. libelf lets its user point a section's data
// elsewhere, so nothing is copied.
struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr none, sections[DEBUG_SECTION_COUNT], name_section;
    char names[DEBUG_SECTION_COUNT][32];
};

static struct headers *make_headers(const struct bytes *sections, bool is_split)
{
    struct headers *headers = xcalloc(1, sizeof *headers);
    headers->file = (Elf64_Ehdr){
        .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
        .e_type = ET_DYN,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shoff = offsetof(struct headers, none),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = DEBUG_SECTION_COUNT + 2,
        .e_shstrndx = DEBUG_SECTION_COUNT + 1,
    };
    headers->name_section = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
                                          .sh_offset = offsetof(struct headers, names),
                                          .sh_size = sizeof headers->names };
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        snprintf(headers->names[i], sizeof headers->names[i], ".debug_%s%s", kinds[i],
                 is_split ? ".dwo" : "");
        headers->sections[i] =
            (Elf64_Shdr){ .sh_name = (uint32_t)(i * sizeof headers->names[i]),
                          .sh_type = sections[i].size ? SHT_PROGBITS : SHT_NOBITS,
                          .sh_size = 1 };
    }
    return headers;
}

static void point_at(Elf_Data *data, struct bytes bytes)
{
    if (!data)
        return;
    data->d_buf = (void *)bytes.data;
    data->d_size = bytes.size;
}

bool dwarf_view_open(struct dwarf_view *view, const struct bytes sections[DEBUG_SECTION_COUNT],
                     bool is_split)
{
    elf_version(EV_CURRENT);
    *view = (struct dwarf_view){ .headers = make_headers(sections, is_split) };
    view->elf = elf_memory(view->headers, sizeof(struct headers));
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        // Which of the two libdw asks for depends on its version.
        point_at(elf_getdata(elf_getscn(view->elf, i + 1), NULL), sections[i]);
        point_at(elf_rawdata(elf_getscn(view->elf, i + 1), NULL), sections[i]);
    }
    view->dwarf = sections[DEBUG_INFO].size || sections[DEBUG_STR].size
                      ? dwarf_begin_elf(view->elf, DWARF_C_READ, NULL)
                      : NULL;
    if (!view->dwarf)
        dwarf_view_close(view);
    return view->dwarf;
}

void dwarf_view_close(struct dwarf_view *view)
{
    dwarf_end(view->dwarf);
    elf_end(view->elf);
    free(view->headers);
    *view = (struct dwarf_view){ 0 };
}
