// Functions, lines and inline chains from DWARF. It reads a unit, and a scope within it, only when
// an address first lands there.
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/frames.h"

struct dwarf_reader;

bool elf_has_dwarf(const struct elf_file *elf);

// `shared` is dwz's common file, or NULL. Both must outlive the reader, and have no other reader
// meanwhile. NULL when the debug information cannot be read.
struct dwarf_reader *dwarf_reader_create(const struct elf_file *elf, const struct elf_file *shared);
void dwarf_reader_destroy(struct dwarf_reader *reader);

// Appends nothing for an address that it does not know. Assembly has lines and often no function:
// that gives one frame without a name.
void dwarf_reader_frames(struct dwarf_reader *reader, uint64_t address, frame_vec *frames);
void dwarf_reader_rows(struct dwarf_reader *reader, uint64_t start, uint64_t limit, row_vec *rows);
// Whether anything read so far was malformed.
bool dwarf_reader_met_damage(const struct dwarf_reader *reader);
