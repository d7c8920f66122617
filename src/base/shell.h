// Command lines for people to paste.
#pragma once

#include "base/buffer.h"

// Adds a space and the word, in quotes if a POSIX shell would else read more into it.
void shell_add_word(buffer *out, const char *word);
