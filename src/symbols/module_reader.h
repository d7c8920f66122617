// Everything that names the addresses of one module: its symbols, its debug information and its
// separate debug file. A module has one reader at a time, which one thread uses.
#pragma once

#include "symbols/elf/debug_file.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/frames.h"
#include "symbols/module.h"

struct module_reader;

struct module_reader *module_reader_create(const struct module *module, struct search_path search,
                                           bool names_only);
void module_reader_destroy(struct module_reader *reader);

// The function around an address. It may have an extent and no name.
bool module_reader_symbol(struct module_reader *reader, uint64_t address, struct symbol *found);
// Both append, and add nothing without debug information.
void module_reader_frames(struct module_reader *reader, uint64_t address, frame_vec *frames);
void module_reader_rows(struct module_reader *reader, uint64_t start, uint64_t limit,
                        row_vec *rows);
// The symbol at an address that the module's code refers to, or "".
const char *module_reader_target(struct module_reader *reader, uint64_t address);

// Why some names are missing, as found so far, or NULL.
const char *module_reader_problem(const struct module_reader *reader);
