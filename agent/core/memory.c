// The agent's mappings. It keeps a list of the anonymous ones, which /proc cannot tell from the
// program's, so that a program which locks its memory need not pay for them.
#include "arch/agent_arch.h"
#include "core/agent.h"

#include <sys/mman.h>

enum {
    MOST_LISTED = 1024 // Any more count as the program's.
};

static struct {
    _Atomic uint64_t start, size;
} listed[MOST_LISTED];
static _Atomic bool program_locks;

static void list(uint64_t start, size_t size)
{
    for (size_t i = 0; i < MOST_LISTED; i++) {
        uint64_t none = 0;
        if (!listed[i].start && atomic_compare_exchange_strong(&listed[i].start, &none, start)) {
            listed[i].size = size;
            return;
        }
    }
}

void *agent_map(void *at, size_t size, int flags, int fd)
{
    long start = raw_syscall(SYS_mmap, at, size, PROT_READ | PROT_WRITE, flags, fd);
    if (start < 0)
        return NULL;
    if (flags & MAP_ANONYMOUS)
        list(start, arch_page_start(size + arch_page_size() - 1));
    if (program_locks)
        raw_syscall(SYS_munlock, start, size);
    return (void *)start;
}

void *agent_map_private(size_t size)
{
    void *memory = agent_map(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (memory)
        raw_syscall(SYS_madvise, memory, size, MADV_WIPEONFORK);
    return memory;
}

void agent_unmap(void *memory, size_t size)
{
    for (size_t i = 0; i < MOST_LISTED; i++) {
        if (listed[i].start == (uint64_t)memory) {
            listed[i].size = 0;
            listed[i].start = 0;
            break;
        }
    }
    raw_syscall(SYS_munmap, memory, size);
}

struct agent_span agent_first_mapping_in(struct agent_span span)
{
    struct agent_span first = { span.limit, span.limit };
    for (size_t i = 0; i < MOST_LISTED; i++) {
        uint64_t start = listed[i].start, limit = start + listed[i].size;
        if (limit > start && limit > span.start && start < first.start)
            first = (struct agent_span){ start, limit };
    }
    return first;
}

void agent_unlock_later_mappings(void)
{
    program_locks = true;
}
