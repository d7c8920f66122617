// Paths of this machine's file system. Those in a profile may be another system's, and are only
// text: see base/text.h. The caller frees each string. NULL and false leave `errno` set.
#pragma once

#include "base/vec.h"

// The absolute path, with every link resolved. The file must exist.
char *path_real(const char *path);
// Where the file behind an open descriptor is now, with every link resolved. The file may be
// deleted, or in the mount namespace of the process that sent the descriptor.
char *path_of_descriptor(int fd);
// The running Auger's own executable.
char *path_of_own_program(void);

// A path of this machine as a profile holds it: on Windows, with forward slashes.
char *path_with_slashes(const char *path);
// The user's own folder, or NULL.
char *path_of_home(void);

// Appends the non-empty items of a list such as $PATH. `list` may be NULL.
void path_split_list(const char *list, string_vec *paths);
// Appends the existing paths that match a shell pattern, sorted.
void path_expand_pattern(const char *pattern, string_vec *paths);
// Appends what a word of the command line names. Windows' shells leave wildcards to the program.
void path_add_operand(const char *operand, string_vec *paths);

// Makes one folder, whose parent must exist.
bool path_make_folder(const char *path);
// Makes an empty folder that only this user can enter, in $TMPDIR or another place for such. Its
// name begins with `prefix`.
char *path_make_temporary_folder(const char *prefix);
// Removes a folder with all that it holds, and follows no link.
void path_remove_tree(const char *path);
