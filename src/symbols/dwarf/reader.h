// Functions, lines and inline chains from DWARF. It reads a unit, and a scope within it, only when
// an address first lands there.
#pragma once

#include "symbols/elf/debug_file.h"
#include "symbols/frames.h"

struct dwarf_reader;

// All of this must outlive the reader.
struct dwarf_files {
    const struct elf_file *main;
    const struct elf_file *shared; // dwz's common file, or NULL
    // For the search for split units. The second is `main`'s.
    const char *binary_path, *debug_path;
    struct search_path search;
    bool reads_every_unit; // the plain way, to check lone_units.h against
};

// NULL when the debug information cannot be read.
struct dwarf_reader *dwarf_reader_create(const struct dwarf_files *files);
void dwarf_reader_destroy(struct dwarf_reader *reader);

// Appends nothing for an address that it does not know. Assembly and skeleton units have lines and
// no function: that gives one frame without a name.
void dwarf_reader_frames(struct dwarf_reader *reader, uint64_t address, frame_vec *frames);
void dwarf_reader_rows(struct dwarf_reader *reader, uint64_t start, uint64_t limit, row_vec *rows);
// Whether anything read so far was malformed.
bool dwarf_reader_met_damage(const struct dwarf_reader *reader);
// The first file of split debug information that was needed and not found, or NULL.
const char *dwarf_reader_missing_file(const struct dwarf_reader *reader);
