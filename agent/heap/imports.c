// Points the imports of the busiest allocator functions straight at their stubs, which saves each
// call the jump from the function's entry. Nothing depends on it but speed.
//
// Only for the files that the program starts with, which all look symbols up in the same order.
//
// In a process that was already running, one library's import of `free` stands in for a stub.
#include "arch/agent_arch.h"
#include "heap/heap.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

#pragma weak _r_debug // See core/host.c.

enum {
    MOST_REDIRECTS = 256
};

static struct redirect {
    uint64_t entry, stub;
} redirects[MOST_REDIRECTS];
static size_t redirect_count;

void heap_imports_note(const struct entry_patch *patch)
{
    uint64_t entry = patch->origin.entry;
    if (redirect_count < MOST_REDIRECTS)
        redirects[redirect_count++] =
            (struct redirect){ entry, arch_jump_target(patch->after, entry) };
}

// Where a call to the name ends up, or 0 if that is not a stub.
static uint64_t stub_of(const char *name)
{
    uint64_t function = (uint64_t)dlsym(RTLD_DEFAULT, name);
    for (size_t i = 0; i < redirect_count; i++)
        if (arch_is_entry_of(function, redirects[i].entry))
            return redirects[i].stub;
    return 0;
}

static uint64_t dynamic_value(const struct link_map *file, int64_t tag)
{
    for (const Elf64_Dyn *entry = file->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

// The loader makes these absolute, except in a read-only table such as the vDSO's.
static const void *dynamic_address(const struct link_map *file, int64_t tag)
{
    uint64_t address = dynamic_value(file, tag);
    return address >= file->l_addr ? (const void *)address : NULL;
}

static void bind_file(const struct link_map *file, int memory, uint64_t malloc_stub,
                      uint64_t free_stub)
{
    const Elf64_Rela *slots = dynamic_address(file, DT_JMPREL);
    const Elf64_Sym *symbols = dynamic_address(file, DT_SYMTAB);
    const char *names = dynamic_address(file, DT_STRTAB);
    size_t count = slots && symbols && names ? dynamic_value(file, DT_PLTRELSZ) / sizeof *slots : 0;
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(slots[i].r_info)];
        if (ELF64_R_TYPE(slots[i].r_info) != ARCH_RELOCATION_JUMP_SLOT ||
            symbol->st_shndx != SHN_UNDEF)
            continue;
        const char *name = names + symbol->st_name;
        uint64_t stub = strcmp(name, "malloc") == 0 ? malloc_stub
                        : strcmp(name, "free") == 0 ? free_stub
                                                    : 0;
        // The slot may be read-only by now.
        if (stub)
            raw_syscall(SYS_pwrite64, memory, &stub, sizeof stub, file->l_addr + slots[i].r_offset);
    }
}

void heap_imports_bind(void)
{
    uint64_t malloc_stub = stub_of("malloc"), free_stub = stub_of("free");
    int memory = raw_syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDWR | O_CLOEXEC);
    if (memory < 0)
        return;
    for (const struct link_map *file = _r_debug.r_map; file; file = file->l_next)
        bind_file(file, memory, malloc_stub, free_stub);
    raw_syscall(SYS_close, memory);
}

static void (*imported_free)(void *);

static void watching_free(void *block)
{
    if (heap_filter[heap_filter_index((uint64_t)block)])
        heap_send_free(heap_blocks_take((uint64_t)block));
    imported_free(block);
}

// The slot through which the file calls `free`, in one of its two tables of relocations; or NULL.
static uint64_t *slot_of_free(const struct link_map *file, int64_t table, int64_t table_size)
{
    const Elf64_Rela *slots = dynamic_address(file, table);
    const Elf64_Sym *symbols = dynamic_address(file, DT_SYMTAB);
    const char *names = dynamic_address(file, DT_STRTAB);
    size_t count = slots && symbols && names ? dynamic_value(file, table_size) / sizeof *slots : 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t type = ELF64_R_TYPE(slots[i].r_info);
        if ((type == ARCH_RELOCATION_JUMP_SLOT || type == ARCH_RELOCATION_GLOB_DAT) &&
            strcmp(names + symbols[ELF64_R_SYM(slots[i].r_info)].st_name, "free") == 0)
            return (uint64_t *)(file->l_addr + slots[i].r_offset);
    }
    return NULL;
}

// Whether the loader protected that page once it had relocated the file.
static bool is_read_only(const struct link_map *file, const Elf64_Ehdr *header, uint64_t page)
{
    const Elf64_Phdr *parts = (const Elf64_Phdr *)((const char *)header + header->e_phoff);
    for (const Elf64_Phdr *part = parts; part < parts + header->e_phnum; part++)
        if (part->p_type == PT_GNU_RELRO)
            return page >= arch_page_start(file->l_addr + part->p_vaddr) &&
                   page < arch_page_start(file->l_addr + part->p_vaddr + part->p_memsz);
    return false;
}

bool heap_imports_watch_free(uint64_t start, uint64_t limit)
{
    const struct link_map *file = _r_debug.r_map;
    while (file && (uint64_t)file->l_ld - start >= limit - start)
        file = file->l_next;
    if (!file || !(heap_filter || heap_blocks_init()))
        return false;
    uint64_t *slot = slot_of_free(file, DT_JMPREL, DT_PLTRELSZ);
    slot = slot ? slot : slot_of_free(file, DT_RELA, DT_RELASZ);
    // A slot that still leads into the file is not yet bound, and the loader would overwrite it.
    if (!slot || *slot - start < limit - start)
        return false;
    imported_free = (void (*)(void *)) * slot;
    uint64_t page = arch_page_start((uint64_t)slot);
    bool is_protected = is_read_only(file, (const Elf64_Ehdr *)start, page);
    if (raw_syscall(SYS_mprotect, page, arch_page_size(), PROT_READ | PROT_WRITE) < 0)
        return false;
    // One aligned store, since other threads may be calling through it.
    *(_Atomic uint64_t *)slot = (uint64_t)watching_free;
    if (is_protected)
        raw_syscall(SYS_mprotect, page, arch_page_size(), PROT_READ);
    return true;
}

uint64_t heap_imports_block_size(uint64_t block)
{
    // With another allocator than the agent's own, its blocks cannot be asked about.
    return imported_free == free ? malloc_usable_size((void *)block) : 0;
}
