// Names for Go code, from the table that even a stripped program has.
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/frames.h"
#include "unwind/go_table.h"

// Leaves the table empty for a file that is not Go's.
void go_find_table(const struct elf_file *elf, struct go_table *table);
// Appends nothing for an address that the table lacks.
void go_frames(const struct go_table *table, uint64_t address, frame_vec *frames);
