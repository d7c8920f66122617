#include "base/strtab.h"

void strtab_init(struct strtab *table)
{
    *table = (struct strtab){ 0 };
    vec_push(&table->texts, "");
}

void strtab_deinit(struct strtab *table)
{
    vec_free(&table->texts);
    id_table_deinit(&table->index);
    arena_deinit(&table->arena);
}

static str_id look_up(const struct strtab *table, const char *text, size_t length,
                      struct id_probe *probe)
{
    *probe = id_table_probe(&table->index, hash_bytes(text, length));
    for (uint32_t id; id_probe_next(probe, &id);) {
        const char *known = table->texts.items[id];
        if (strncmp(known, text, length) == 0 && known[length] == '\0')
            return id;
    }
    return 0;
}

str_id strtab_add_n(struct strtab *table, const char *text, size_t length)
{
    length = length ? strnlen(text, length) : 0;
    if (!length)
        return 0;
    struct id_probe probe;
    str_id id = look_up(table, text, length, &probe);
    if (!id) {
        id = (str_id)table->texts.len;
        vec_push(&table->texts, arena_text(&table->arena, text, length));
        id_table_insert(&table->index, &probe, id);
    }
    return id;
}

str_id strtab_append(struct strtab *table, const char *text, size_t length)
{
    if (!length || !*text)
        return 0;
    vec_push(&table->texts, arena_text(&table->arena, text, length));
    return (str_id)table->texts.len - 1;
}

str_id strtab_add(struct strtab *table, const char *text)
{
    return text ? strtab_add_n(table, text, strlen(text)) : 0;
}

str_id strtab_find(const struct strtab *table, const char *text)
{
    struct id_probe probe;
    return look_up(table, text, strlen(text), &probe);
}
