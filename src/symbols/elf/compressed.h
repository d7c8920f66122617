// The compressed parts of an ELF file.
#pragma once

#include "symbols/elf/elf_file.h"

// The content of a section, which may be NULL, or compressed with zlib or zstd. It is then unpacked
// into `storage`. Empty when it is damaged. A zero byte follows it, or the end of the file.
struct bytes elf_section_content(const struct elf_file *elf, const Elf64_Shdr *section,
                                 buffer *storage);

// Opens the ELF file in .gnu_debugdata (MiniDebugInfo), which has the symbols of the functions that
// a stripped file does not export.
bool elf_open_embedded(const struct elf_file *elf, struct elf_file *embedded);
