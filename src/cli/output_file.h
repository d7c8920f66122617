// Where a command's result goes: the file given with -o, or the standard output for NULL and "-".
#pragma once

#include "base/error.h"

// Whether the result could be written there, so that a command can fail before its work.
bool output_check(const char *path, bool is_binary, struct error *error);
// A failure leaves an earlier file as it was.
bool output_write(const char *path, struct bytes content, struct error *error);
// Whether both paths exist and lead to the same file or folder.
bool is_same_file(const char *a, const char *b);
