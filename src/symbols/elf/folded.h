// Functions with equal machine code may share one copy of it: linkers fold them on request (--icf),
// and GCC and rustc by themselves. A sample there may be of any of them.
#pragma once

#include "symbols/elf/symbol_table.h"

// Whether the file was made by a linker that can fold functions. GNU ld cannot.
bool elf_linker_may_fold(const struct elf_file *elf);

// Whether the file is a part of glibc, whose many local aliases look like folded functions.
bool elf_is_of_glibc(const struct elf_file *elf);

// Appends the readable names of all the functions that were folded into `symbol`, its own too,
// sorted. Nothing for one that merely has aliases, as malloc has __libc_malloc.
void folded_names(const struct symbol_table *table, const struct symbol *symbol,
                  bool linker_may_fold, string_vec *names);
