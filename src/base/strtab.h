// Interned strings with dense ids. Id 0 is "". The texts never move.
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "base/vec.h"

typedef uint32_t str_id;

struct strtab {
    VEC(const char *) texts;
    struct id_table index;
    struct arena arena;
};

void strtab_init(struct strtab *table);
void strtab_deinit(struct strtab *table);
// A NUL within `length` ends the string.
str_id strtab_add_n(struct strtab *table, const char *text, size_t length);
// Gives the text a new id even if it has one. No look-up will find that id.
str_id strtab_append(struct strtab *table, const char *text, size_t length);
// NULL counts as "".
str_id strtab_add(struct strtab *table, const char *text);
// 0 when the table lacks it.
str_id strtab_find(const struct strtab *table, const char *text);

static inline const char *strtab_text(const struct strtab *table, str_id id)
{
    return table->texts.items[id];
}
