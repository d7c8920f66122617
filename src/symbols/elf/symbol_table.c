#include "symbols/elf/symbol_table.h"

#include "unwind/fde.h"

// Arm's assemblers mark where code and data begin with $x and $d, or such as $x.3.
static bool is_mapping_symbol(const char *name)
{
    return name[0] == '$' && (name[1] == 'x' || name[1] == 'd') && (!name[2] || name[2] == '.');
}

void symbol_table_add(struct symbol_table *table, const struct elf_file *elf, uint32_t type)
{
    struct elf_symbols symbols = elf_symbols_of(elf, elf_section_of_type(elf, type));
    for (size_t i = 1; i < symbols.count; i++) {
        Elf64_Sym symbol = elf_symbol(&symbols, i);
        unsigned kind = ELF64_ST_TYPE(symbol.st_info);
        const Elf64_Shdr *section = elf_section_at(elf, symbol.st_shndx);
        if (!section || !(section->sh_flags & SHF_EXECINSTR) || !symbol.st_name ||
            (kind != STT_FUNC && kind != STT_GNU_IFUNC && kind != STT_NOTYPE))
            continue;
        uint64_t start = symbol.st_value + (elf->header.e_type == ET_REL ? section->sh_addr : 0);
        const char *name = elf_string(symbols.names, symbol.st_name);
        // Most names are never looked at, and reading each would touch all of their pages.
        if (start - section->sh_addr >= section->sh_size ||
            (kind == STT_NOTYPE && is_mapping_symbol(name)))
            continue;
        // Assembly often leaves the size out: such a symbol lasts until the next one. In a
        // stripped file that would swallow every unnamed function between.
        uint64_t size = symbol.st_size;
        if (!size && type == SHT_SYMTAB)
            size = section->sh_addr + section->sh_size - start;
        vec_push(&table->entries,
                 (struct symbol_entry){ start, name, (uint32_t)MIN(size, UINT32_MAX),
                                        ELF64_ST_BIND(symbol.st_info), symbol.st_size != 0 });
    }
}

// A radix sort: compilers and LLVM have some 100,000 symbols, and sorting them is most of the
// cost of naming a heap dump.
void symbol_table_sort(struct symbol_table *table)
{
    enum {
        DIGIT_BITS = 9,
        DIGITS = 1 << DIGIT_BITS
    };
    size_t count = table->entries.len;
    struct symbol_entry *from = table->entries.items, *to = xmalloc(count * sizeof *to);
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++)
        differing |= from[i].start ^ from[0].start;
    for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
        size_t next[DIGITS + 1] = { 0 };
        for (size_t i = 0; i < count; i++)
            next[(from[i].start >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[next[(from[i].start >> shift) % DIGITS]++] = from[i];
        struct symbol_entry *sorted = to;
        to = from;
        from = sorted;
    }
    free(to);
    table->entries.items = from;
    table->entries.cap = count;
}

void symbol_table_deinit(struct symbol_table *table)
{
    vec_free(&table->entries);
}

static bool is_better_alias(const struct symbol_entry *a, const struct symbol_entry *b)
{
    if (a->is_sized != b->is_sized)
        return a->is_sized;
    if ((a->binding == STB_LOCAL) != (b->binding == STB_LOCAL))
        return b->binding == STB_LOCAL;
    size_t a_marks = strspn(a->name, "_"), b_marks = strspn(b->name, "_");
    if (a_marks != b_marks)
        return a_marks < b_marks;
    size_t a_length = strcspn(a->name, "@"), b_length = strcspn(b->name, "@");
    return a_length != b_length ? a_length < b_length : strcmp(a->name, b->name) < 0;
}

bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol *found)
{
    enum {
        MAX_INNER_LABELS = 64
    };
    const struct symbol_entry *entries = table->entries.items, *best = NULL;
    size_t after = vec_count_up_to(&table->entries, start, address);
    // Look past labels for the sized function that holds them.
    bool nearest_is_sized = false;
    for (size_t i = after; i-- > 0 && after - i <= MAX_INNER_LABELS;) {
        const struct symbol_entry *entry = &entries[i];
        if (best && best->is_sized && entry->start != best->start)
            break;
        bool is_nearest = entry->start == entries[after - 1].start;
        nearest_is_sized |= is_nearest && entry->is_sized;
        if (address - entry->start < entry->size && (entry->is_sized || is_nearest) &&
            (!best || is_better_alias(entry, best)))
            best = entry;
    }
    if (!best || (!best->is_sized && nearest_is_sized))
        return false;
    *found = (struct symbol){ best->name, best->start, best->start + best->size };
    if (!best->is_sized && after < table->entries.len)
        found->limit = MIN(found->limit, entries[after].start);
    return true;
}

bool unwind_entry_extent(const struct unwind_tables *tables, uint64_t address, struct symbol *found)
{
    struct fde fde;
    if (!fde_find_listed(tables, address, &fde))
        return false;
    *found = (struct symbol){ "", fde.start, fde.limit };
    return true;
}
