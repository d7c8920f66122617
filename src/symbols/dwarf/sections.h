// The DWARF sections of a file, and libdw's view of them.
//
// libdw is never shown the file itself. It would unpack sections that nobody reads, and depending
// on its version it knows neither zstd nor packages of split units.
#pragma once

#include "symbols/elf/elf_file.h"

#include <elfutils/libdw.h>

enum debug_section {
    DEBUG_INFO,
    DEBUG_TYPES,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_SECTION_COUNT
};

struct debug_sections {
    struct bytes of[DEBUG_SECTION_COUNT]; // in the file, which must outlive them, or in `unpacked`
    buffer unpacked[DEBUG_SECTION_COUNT];
};

bool elf_has_dwarf(const struct elf_file *elf);
// The names of split sections end in .dwo.
void debug_sections_read(struct debug_sections *sections, const struct elf_file *elf,
                         bool is_split);
void debug_sections_deinit(struct debug_sections *sections);

// `{0}` is a closed one.
struct dwarf_view {
    Dwarf *dwarf;
    Elf *elf;
    void *headers;
};

// The bytes must outlive the view. False when libdw refuses them.
bool dwarf_view_open(struct dwarf_view *view, const struct bytes sections[DEBUG_SECTION_COUNT],
                     bool is_split);
void dwarf_view_close(struct dwarf_view *view);
