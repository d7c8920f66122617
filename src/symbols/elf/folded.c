#include "symbols/elf/folded.h"

#include "base/text.h"
#include "symbols/demangle.h"

bool elf_linker_may_fold(const struct elf_file *elf)
{
    struct bytes comment = elf_section_bytes(elf, elf_section_named(elf, ".comment"));
    return elf_section_named(elf, ".note.gnu.gold-version") ||
           (comment.size && (memmem(comment.data, comment.size, "LLD ", 4) ||
                             memmem(comment.data, comment.size, "mold ", 5)));
}

bool elf_is_of_glibc(const struct elf_file *elf)
{
    static const char version[] = "GLIBC_PRIVATE";
    struct bytes names = elf_section_bytes(elf, elf_section_named(elf, ".dynstr"));
    return names.size && memmem(names.data, names.size, version, sizeof version);
}

// No symbol table marks an alias, so this goes by how libraries make theirs: weak, or with
// underscores or a prefix before the same name. Allocators also alias C++'s `new` and `delete`.
static bool is_other_function(const struct symbol_entry *entry, const char *chosen,
                              bool linker_may_fold, struct arena *scratch)
{
    const char *name = entry->name;
    if (text_starts_with(name, "_Zn") || text_starts_with(name, "_Zd"))
        return false;
    if (demangle(name, scratch) && demangle(chosen, scratch))
        return true;
    return name[0] != '_' && chosen[0] != '_' && !text_ends_with(name, chosen) &&
           !strchr(name, '@') &&
           (entry->binding == STB_LOCAL || (entry->binding == STB_GLOBAL && linker_may_fold));
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void folded_names(const struct symbol_table *table, const struct symbol *symbol,
                  bool linker_may_fold, string_vec *names)
{
    CLEANUP(arena_deinit) struct arena scratch = { 0 };
    CLEANUP(string_vec_free) string_vec all = { 0 };
    const struct symbol_entry *entries = table->entries.items;
    size_t after = vec_count_up_to(&table->entries, start, symbol->start);
    // An exported function's local names are the compiler's or a library's own aliases.
    bool is_exported = false;
    for (size_t i = after; i-- && entries[i].start == symbol->start;)
        is_exported |= entries[i].binding != STB_LOCAL;
    for (size_t i = after; i-- && entries[i].start == symbol->start;) {
        struct symbol_entry entry = entries[i];
        entry.binding = is_exported && entry.binding == STB_LOCAL ? STB_GLOBAL : entry.binding;
        if (entry.is_sized && entry.size == symbol->limit - symbol->start &&
            (entry.name == symbol->name ||
             is_other_function(&entry, symbol->name, linker_may_fold, &scratch)))
            vec_push(&all, xstrdup(readable_symbol(entry.name, &scratch)));
    }
    vec_sort(&all, compare_names);
    if (!all.len || text_equal(all.items[0], vec_last(&all)))
        return;
    for (size_t i = 0; i < all.len; i++)
        if (!i || !text_equal(all.items[i], all.items[i - 1]))
            vec_push(names, xstrdup(all.items[i]));
}
