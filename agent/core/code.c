#include "core/code.h"

#include "arch/agent_arch.h"

#include <string.h>
#include <sys/mman.h>

// Only below the file: a program's own heap grows above it.
uint8_t *agent_map_near(uint64_t start, size_t size)
{
    uint64_t gap = size + 16 * arch_page_size();
    for (; gap < ARCH_JUMP_REACH && gap < start; gap += gap / 8) {
        uint64_t wanted = arch_page_start(start - gap);
        long got = raw_syscall(SYS_mmap, wanted, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1);
        if (got < 0)
            break;
        if (got - start + ARCH_JUMP_REACH < 2UL * ARCH_JUMP_REACH)
            return (uint8_t *)got;
        raw_syscall(SYS_munmap, got, size);
    }
    return NULL;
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
