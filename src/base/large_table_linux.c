#include "base/large_table.h"

#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20,
    // Below this, the unused part of a huge page is a large share of the memory.
    SMALLEST_HUGE_TABLE = 6 * HUGE_PAGE
};

// First touches of small pages would take longer than the work itself.
void *table_alloc(size_t count, size_t size)
{
    char *table = xcalloc(count, size);
    size_t skipped = -(uintptr_t)table % HUGE_PAGE;
    if (count * size >= SMALLEST_HUGE_TABLE)
        madvise(table + skipped, (count * size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return table;
}
