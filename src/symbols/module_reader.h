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

// Appends the names of all the functions that share the symbol's code, if there are several.
void module_reader_folded_names(struct module_reader *reader, const struct symbol *symbol,
                                string_vec *names);

// Whether it has none of the module's debug information, so that a server's might help.
bool module_reader_lacks_debug_file(const struct module_reader *reader);

// Why some names are missing, as found so far.
struct name_problem {
    enum {
        PROBLEM_NONE,
        PROBLEM_DAMAGE,        // `detail` is a clause
        PROBLEM_GONE,          // the same
        PROBLEM_STALE_FILE,    // `detail` is the path of a debug file
        PROBLEM_MISSING_FILE,  // the same
        PROBLEM_MISSING_SPLIT, // the same
        PROBLEM_COUNT
    } cause;
    const char *detail;
};

struct name_problem module_reader_problem(const struct module_reader *reader);
