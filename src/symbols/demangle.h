// From a linker's symbol to the name that a programmer wrote.
#pragma once

#include "base/arena.h"

// Drops a symbol version, and what compilers append to clones and parts of a function, such as
// .cold, .isra.0 and .llvm.123. Keeps "@plt".
const char *symbol_without_suffixes(const char *symbol, struct arena *arena);
// For C++, both Rust schemes and Fortran modules; NULL for any other symbol. The result has no
// parameter list and no hash.
const char *demangle(const char *symbol, struct arena *arena);
// Both of the above, and the symbol itself where neither applies.
const char *readable_symbol(const char *symbol, struct arena *arena);
