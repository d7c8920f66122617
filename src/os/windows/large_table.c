// Large pages need a privilege here, so tables are ordinary blocks.
#include "os/large_table.h"

void *table_alloc(size_t count, size_t size)
{
    return xcalloc(count, size);
}

void *table_reuse(size_t count, size_t size)
{
    return xrealloc(NULL, count, size);
}

void table_has_grown(void *table)
{
    (void)table;
}

void table_fault_ahead(void *table, size_t size)
{
    (void)table;
    (void)size;
}

void table_retire(void *table)
{
    free(table);
}

void table_prepare_spares(size_t rounds)
{
    (void)rounds;
}
