// Replaces functions of libc by changing their entries in its symbol table, as it lies in memory.
//
// Preloaded symbols would miss a library that is opened with RTLD_DEEPBIND, and a `dlsym` on libc
// itself, and they would be in the way in recordings that do not need them.
#include "core/libc_hooks.h"

#include "arch/agent_arch.h"
#include "base/memory.h"

#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MOST_HOOKS = 48,
    MOST_SEARCHED = 64 << 20, // of a program's data; a sanitizer that is linked in comes first
    HIDDEN_VERSION = 0x8000
};

struct object {
    const struct dl_phdr_info *info;
    const Elf64_Dyn *dynamic;
};

struct installer {
    const struct hook *const *lists;
    struct {
        uint64_t real, replacement;
        bool spares_sanitizer;
    } made[MOST_HOOKS];
    size_t count;
    uint64_t lowest, highest; // of the real functions
};

static struct object object_of(const struct dl_phdr_info *info)
{
    struct object object = { info, NULL };
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            object.dynamic = (const Elf64_Dyn *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    return object;
}

static uint64_t dynamic_value(const struct object *object, int64_t tag)
{
    for (const Elf64_Dyn *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

// The loader adds the bias only where the section is writable.
static void *dynamic_pointer(const struct object *object, int64_t tag)
{
    uint64_t value = dynamic_value(object, tag), bias = object->info->dlpi_addr;
    return (void *)(value && value < bias ? value + bias : value);
}

static int protection_at(const struct dl_phdr_info *info, uint64_t address)
{
    int protection = PROT_NONE;
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uint64_t start = info->dlpi_addr + part->p_vaddr, limit = start + part->p_memsz;
        if (part->p_type == PT_GNU_RELRO && address >= arch_page_start(start) &&
            address < arch_page_start(limit))
            return PROT_READ;
        if (part->p_type == PT_LOAD && address >= start && address < limit)
            protection = PROT_READ | (part->p_flags & PF_W ? PROT_WRITE : 0) |
                         (part->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

// The pages of one object that are writable for now.
struct opened {
    const struct dl_phdr_info *info;
    uint64_t start, size;
    int protection;
};

static void close_pages(struct opened *opened)
{
    if (opened->size)
        raw_syscall(SYS_mprotect, opened->start, opened->size, opened->protection);
    opened->size = 0;
}

// `first` and `last` lie in one segment.
static bool open_pages(struct opened *opened, const void *first, const void *last)
{
    uint64_t start = arch_page_start((uint64_t)first);
    int protection = protection_at(opened->info, (uint64_t)first);
    if (protection & PROT_WRITE || (uint64_t)first - opened->start < opened->size)
        return true;
    close_pages(opened);
    uint64_t size = ((uint64_t)last | (arch_page_size() - 1)) + 1 - start;
    if (!protection || raw_syscall(SYS_mprotect, start, size, protection | PROT_WRITE) < 0)
        return false;
    *opened = (struct opened){ opened->info, start, size, protection };
    return true;
}

struct symbols {
    Elf64_Sym *entries;
    const char *names;
    const uint16_t *versions;
    const uint32_t *buckets, *chains; // GNU's hash table
    uint32_t bucket_count, first_hashed;
};

static bool read_symbols(const struct object *object, struct symbols *symbols)
{
    const uint32_t *table = dynamic_pointer(object, DT_GNU_HASH);
    if (!table || !table[0])
        return false;
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2];
    *symbols = (struct symbols){ dynamic_pointer(object, DT_SYMTAB),
                                 dynamic_pointer(object, DT_STRTAB),
                                 dynamic_pointer(object, DT_VERSYM),
                                 buckets,
                                 buckets + table[0],
                                 table[0],
                                 table[1] };
    return symbols->entries && symbols->names && symbols->versions;
}

// The next function of that name after the entry `after`, which is 0 at first. 0 when none is left.
static uint32_t find_function(const struct symbols *symbols, const char *name, uint32_t after)
{
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    for (uint32_t at = symbols->buckets[hash % symbols->bucket_count]; at; at++) {
        uint32_t link = symbols->chains[at - symbols->first_hashed];
        if (at > after && (link | 1) == (hash | 1) &&
            ELF64_ST_TYPE(symbols->entries[at].st_info) == STT_FUNC &&
            strcmp(symbols->names + symbols->entries[at].st_name, name) == 0)
            return at;
        if (link & 1)
            break;
    }
    return 0;
}

// An old version that is a function of its own is left alone.
static void replace_symbol(struct installer *installer, const struct symbols *symbols,
                           uint64_t bias, const struct hook *hook, bool writable)
{
    uint32_t at = find_function(symbols, hook->name, 0);
    while (at && symbols->versions[at] & HIDDEN_VERSION)
        at = find_function(symbols, hook->name, at);
    if (!at || installer->count == MOST_HOOKS)
        return;
    // An old libpthread has its own copy of some of libc's functions. The hook calls the first.
    uint64_t first, real = bias + symbols->entries[at].st_value;
    memcpy(&first, hook->real, sizeof first);
    memcpy(hook->real, first ? &first : &real, sizeof real);
    for (at = 0; writable && (at = find_function(symbols, hook->name, at));)
        if (bias + symbols->entries[at].st_value == real)
            symbols->entries[at].st_value = (uint64_t)hook->replacement - bias;
    installer->made[installer->count].real = real;
    installer->made[installer->count].spares_sanitizer = hook->spares_sanitizer;
    installer->made[installer->count++].replacement = (uint64_t)hook->replacement;
    installer->lowest = MIN(installer->lowest, real);
    installer->highest = MAX(installer->highest, real);
}

// Before glibc 2.34, threads had a library of their own.
static bool is_libc(const struct dl_phdr_info *info)
{
    return strstr(info->dlpi_name, "/libc.so.") || strstr(info->dlpi_name, "/libpthread.so.");
}

static int replace_symbols(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct installer *installer = context;
    struct object object = object_of(info);
    struct symbols symbols;
    if (!is_libc(info) || !read_symbols(&object, &symbols))
        return 0;
    uint32_t last = 0;
    for (const struct hook *const *list = installer->lists; *list; list++)
        for (const struct hook *hook = *list; hook->name; hook++)
            for (uint32_t at = 0; (at = find_function(&symbols, hook->name, at));)
                last = MAX(last, at);
    struct opened opened = { .info = info };
    bool writable = open_pages(&opened, symbols.entries, &symbols.entries[last].st_value);
    for (const struct hook *const *list = installer->lists; *list; list++)
        for (const struct hook *hook = *list; hook->name; hook++)
            replace_symbol(installer, &symbols, info->dlpi_addr, hook, writable);
    close_pages(&opened);
    return 0;
}

static void rebind(const struct installer *installer, struct opened *opened,
                   const Elf64_Rela *relocations, size_t first, size_t count)
{
    for (size_t i = first; relocations && i < count; i++) {
        uint32_t type = ELF64_R_TYPE(relocations[i].r_info);
        uint64_t *slot = (uint64_t *)(opened->info->dlpi_addr + relocations[i].r_offset);
        if ((type != ARCH_RELOCATION_JUMP_SLOT && type != ARCH_RELOCATION_GLOB_DAT &&
             type != ARCH_RELOCATION_POINTER) ||
            (uint64_t)slot % sizeof *slot || *slot < installer->lowest ||
            *slot > installer->highest)
            continue;
        for (size_t j = 0; j < installer->count; j++)
            if (*slot == installer->made[j].real && open_pages(opened, slot, slot))
                *slot = installer->made[j].replacement;
    }
}

// A sanitizer has functions of these names too, and keeps pointers to libc's among its variables.
// It looked them up when the agent first called a string function.
static void rebind_variables(const struct installer *installer, const struct dl_phdr_info *info)
{
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_W))
            continue;
        uint64_t zeroed = info->dlpi_addr + part->p_vaddr + part->p_filesz;
        uint64_t *word = (uint64_t *)((zeroed + 7) & -8UL);
        uint64_t *limit = (uint64_t *)(zeroed + MIN(part->p_memsz - part->p_filesz, MOST_SEARCHED));
        for (; word + 1 <= limit; word++) {
            if (*word < installer->lowest || *word > installer->highest)
                continue;
            for (size_t i = 0; i < installer->count; i++)
                if (*word == installer->made[i].real && !installer->made[i].spares_sanitizer &&
                    protection_at(info, (uint64_t)word) & PROT_WRITE)
                    *word = installer->made[i].replacement;
        }
    }
}

// For the references that the loader has resolved already.
static int rebind_object(struct dl_phdr_info *info, size_t size, void *installer)
{
    (void)size;
    if (protection_at(info, (uint64_t)rebind_object)) // The agent itself wants the real ones.
        return 0;
    struct object object = object_of(info);
    struct opened opened = { .info = info };
    rebind(installer, &opened, dynamic_pointer(&object, DT_RELA),
           dynamic_value(&object, DT_RELACOUNT),
           dynamic_value(&object, DT_RELASZ) / sizeof(Elf64_Rela));
    rebind(installer, &opened, dynamic_pointer(&object, DT_JMPREL), 0,
           dynamic_value(&object, DT_PLTRELSZ) / sizeof(Elf64_Rela));
    close_pages(&opened);
    if (protection_at(info, (uint64_t)sigaction) && !is_libc(info))
        rebind_variables(installer, info);
    return 0;
}

void hooks_install(const struct hook *const *lists)
{
    struct installer installer = { .lists = lists, .lowest = UINT64_MAX };
    dl_iterate_phdr(replace_symbols, &installer);
    dl_iterate_phdr(rebind_object, &installer);
}
