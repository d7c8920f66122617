// Finds the separate file that holds a stripped binary's symbols and debug information.
#pragma once

#include "symbols/elf/elf_file.h"

struct debuginfod;

// Folders to search besides the usual ones.
struct search_path {
    const char *const *folders;
    size_t count;
    const char *root;           // another mount namespace to look in as well, or NULL
    struct debuginfod *servers; // asked last, or NULL
};

// By build id, by .gnu_debuglink, then from a server. `*mismatch` gets the path of a file that has
// the linked name and is of another build; the caller frees it. So too `*found_path`.
bool debug_file_find(const struct elf_file *binary, const char *binary_path,
                     struct search_path search, struct elf_file *found, char **found_path,
                     char **mismatch);
// The file of shared debug information that dwz made: the name that `debug` gives it, or "".
const char *debug_file_shared_name(const struct elf_file *debug);
bool debug_file_find_shared(const struct elf_file *debug, const char *debug_path,
                            struct search_path search, struct elf_file *found);
// Appends the places where a binary's companion file may be. `name` may have folders in it.
void debug_file_list_places(const char *name, const char *binary_path, struct search_path search,
                            string_vec *paths);
// The same for the debug file of a binary that is not at hand. `id` may be "".
void debug_file_list_usual_places(const char *binary_path, const char *id,
                                  struct search_path search, string_vec *paths);
