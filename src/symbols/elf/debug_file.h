// Finds the separate file that holds a stripped binary's symbols and debug information.
#pragma once

#include "symbols/elf/elf_file.h"

// Folders to search besides the usual ones.
struct search_path {
    const char *const *folders;
    size_t count;
    const char *root; // another mount namespace to look in as well, or NULL
};

// By build id, then by .gnu_debuglink. `*mismatch` gets the path of a file that has the linked
// name and is of another build; the caller frees it. So too `*found_path`.
bool debug_file_find(const struct elf_file *binary, const char *binary_path,
                     struct search_path search, struct elf_file *found, char **found_path,
                     char **mismatch);
// The file of shared debug information that dwz made, if `debug` refers to one.
bool debug_file_find_shared(const struct elf_file *debug, const char *debug_path,
                            struct search_path search, struct elf_file *found);
