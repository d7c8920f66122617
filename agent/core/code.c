#include "core/code.h"

#include "arch/agent_arch.h"
#include "base/memory.h"
#include "core/agent.h"
#include "protocol/heap.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

// Only below the file: a program's own heap grows above it.
static uint64_t map_below(uint64_t start, size_t size)
{
    uint64_t gap = size + 16 * arch_page_size();
    for (; gap < ARCH_JUMP_REACH && gap < start; gap += gap / 8) {
        uint64_t wanted = arch_page_start(start - gap);
        long got = raw_syscall(SYS_mmap, wanted, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        if (got < 0)
            break;
        if (got - start + ARCH_JUMP_REACH < 2UL * ARCH_JUMP_REACH)
            return got;
        raw_syscall(SYS_munmap, got, size);
    }
    return 0;
}

// The room between the end of a file's code and its next segment. A file that suits large pages has
// much of it: whole pages where they are small, and else the rest of the code's last one.
static uint64_t take_padding(struct segments file, size_t size)
{
    const Elf64_Phdr *code = NULL, *next = NULL;
    for (const Elf64_Phdr *part = file.parts; part < file.parts + file.count && !next; part++) {
        if (part->p_type == PT_LOAD && code)
            next = part;
        else if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            code = part;
    }
    if (!next)
        return 0;
    uint64_t end = (file.bias + code->p_vaddr + code->p_memsz + 63) & -(uint64_t)64;
    uint64_t page = arch_page_start(end + arch_page_size() - 1);
    uint64_t limit = arch_page_start(file.bias + next->p_vaddr);
    if (end + size <= MIN(page, limit))
        return end;
    // The loader keeps such pages out of reach. Where the kernel loaded the file they are left
    // free, and something else may have come to lie there.
    for (uint64_t at = page; at < page + size; at += arch_page_size())
        if (at >= limit || agent_can_read(at))
            return 0;
    bool is_kept = file.bias != getauxval(AT_BASE) && (uint64_t)file.parts != getauxval(AT_PHDR);
    long got = raw_syscall(SYS_mmap, page, size, PROT_READ,
                           MAP_PRIVATE | MAP_ANONYMOUS | (is_kept ? MAP_FIXED : 0), -1);
    if (got >= 0 && (uint64_t)got != page)
        raw_syscall(SYS_munmap, got, size);
    return (uint64_t)got == page ? page : 0;
}

uint64_t agent_find_stub_room(struct segments file, size_t count)
{
    const Elf64_Phdr *first = file.parts;
    while (first + 1 < file.parts + file.count && first->p_type != PT_LOAD)
        first++;
    // Large libraries may fill all that a jump of AArch64 reaches.
    return map_below(file.bias + first->p_vaddr, count * ARCH_STUB_SIZE)
               ?: take_padding(file, count * ARCH_STUB_SIZE);
}

bool agent_write_stubs(int memory, const struct entry_patch *patches, size_t count)
{
    // This also frees the page of any need for landing pads, which a gate does not have.
    uint64_t start = patches->origin.stub, page = arch_page_start(start);
    bool written = raw_syscall(SYS_mprotect, page, start - page + count * ARCH_STUB_SIZE,
                               PROT_READ | PROT_EXEC) == 0;
    for (size_t i = 0; written && i < count; i++)
        written = agent_write_code(memory, patches[i].origin.stub, patches[i].stub, ARCH_STUB_SIZE);
    return written;
}

// Writing through /proc leaves the mapping as it was, and has the kernel flush the instruction
// cache. Hardened kernels allow only one of the two ways.
bool agent_write_code(int memory, uint64_t address, const uint8_t *bytes, size_t size)
{
    if (raw_syscall(SYS_pwrite64, memory, bytes, size, address) == (long)size)
        return true;
    uint64_t page = arch_page_start(address), length = address + size - page;
    if (raw_syscall(SYS_mprotect, page, length, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
        return false;
    memcpy((void *)address, bytes, size);
    __builtin___clear_cache((char *)address, (char *)address + size);
    raw_syscall(SYS_mprotect, page, length, PROT_READ | PROT_EXEC);
    return true;
}
