#include "base/shell.h"

#include <ctype.h>

void shell_add_word(buffer *out, const char *word)
{
    bool is_plain = *word;
    for (const char *at = word; *at; at++)
        is_plain &= isalnum((unsigned char)*at) || strchr("-_./:=,+@%", *at);
    buffer_add_text(out, is_plain ? " " : " '");
    for (; *word; word++)
        buffer_printf(out, *word == '\'' ? "'\\''" : "%c", *word);
    buffer_add_text(out, is_plain ? "" : "'");
}
