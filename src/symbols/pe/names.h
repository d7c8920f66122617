// Names the addresses of a PE file: from its DWARF, else its PDB, else its symbols and exports.
// The functions are those of symbols/module_reader.h.
#pragma once

#include "symbols/elf/debug_file.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/frames.h"
#include "symbols/module.h"

struct pe_names;

// The module must outlive it.
struct pe_names *pe_names_create(const struct module *module, struct search_path search,
                                 bool names_only);
void pe_names_destroy(struct pe_names *names);

bool pe_names_symbol(struct pe_names *names, uint64_t address, struct symbol *found);
void pe_names_frames(struct pe_names *names, uint64_t address, frame_vec *frames);
void pe_names_rows(struct pe_names *names, uint64_t start, uint64_t limit, row_vec *rows);
bool pe_names_met_damage(const struct pe_names *names);
