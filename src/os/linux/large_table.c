#include "os/large_table.h"

#include "os/thread.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    HUGE_PAGE = 2 << 20,
    SMALLEST_KEPT_TABLE = 6 * HUGE_PAGE,
    MOST_RETIRED = 3,
    SPARE_NICENESS = 10
};

static pthread_mutex_t retired_lock = PTHREAD_MUTEX_INITIALIZER;
static void *retired[MOST_RETIRED];
static size_t next_retired, spares_wanted;

// With small pages, the page faults of filling a table would take longer than the work itself.
// The advice covers the whole mapping, since `realloc` would have to copy one that it had split.
static void *on_huge_pages(char *table)
{
    size_t size = malloc_usable_size(table), before = (uintptr_t)table % (size_t)getpagesize();
    if (size >= HUGE_PAGE)
        madvise(table - before, before + size, MADV_HUGEPAGE);
    return table;
}

void *table_alloc(size_t count, size_t size)
{
    return on_huge_pages(xcalloc(count, size));
}

void table_has_grown(void *table)
{
    if (malloc_usable_size(table) >= SMALLEST_KEPT_TABLE)
        on_huge_pages(table);
}

struct pages {
    uintptr_t start, end;
};

// This changes no byte, so it is harmless even if the table has been freed meanwhile.
static void *fault_pages(void *argument)
{
    enum {
        POPULATE_FOR_WRITING = 23 // since Linux 5.14
    };
    AUTO_FREE struct pages *pages = argument;
    for (uintptr_t at = pages->start; at + HUGE_PAGE <= pages->end; at += HUGE_PAGE)
        if (madvise((void *)at, HUGE_PAGE, POPULATE_FOR_WRITING))
            break;
    return NULL;
}

void table_fault_ahead(void *table, size_t size)
{
    if (size < 2 * HUGE_PAGE || thread_usable_cores() < 2)
        return;
    // The first huge page is left to the caller, who would only wait for it.
    struct pages pages = { ((uintptr_t)table / HUGE_PAGE + 1) * HUGE_PAGE,
                           (uintptr_t)table + size };
    void *copy = xmemdup(&pages, sizeof pages);
    pthread_t thread;
    if (thread_try_start("auger-pages", fault_pages, copy, &thread))
        pthread_detach(thread);
    else
        free(copy);
}

void table_prepare_spares(size_t rounds)
{
    pthread_mutex_lock(&retired_lock);
    spares_wanted = rounds * MOST_RETIRED;
    pthread_mutex_unlock(&retired_lock);
}

static void *make_spare(void *size)
{
    // The query that is under way has work for every core. This affects only the calling thread.
    setpriority(PRIO_PROCESS, 0, SPARE_NICENESS);
    volatile char *table = table_alloc(1, (uintptr_t)size);
    for (size_t at = 0; at < (uintptr_t)size; at += 4096)
        table[at] = 0;
    table_retire((void *)table);
    return NULL;
}

void *table_reuse(size_t count, size_t size)
{
    void *table = NULL;
    pthread_mutex_lock(&retired_lock);
    for (size_t i = 0; i < MOST_RETIRED && !table; i++) {
        size_t room = retired[i] ? malloc_usable_size(retired[i]) : 0;
        if (room / size >= count && room - count * size < HUGE_PAGE) {
            table = retired[i];
            retired[i] = NULL;
        }
    }
    bool needs_spare = spares_wanted && count * size >= SMALLEST_KEPT_TABLE;
    spares_wanted -= needs_spare;
    pthread_mutex_unlock(&retired_lock);
    if (needs_spare)
        pthread_detach(thread_start("auger-spare", make_spare, (void *)(uintptr_t)(count * size)));
    return table ? table : on_huge_pages(xrealloc(NULL, count, size));
}

void table_retire(void *table)
{
    void *unwanted = table;
    if (table && malloc_usable_size(table) >= SMALLEST_KEPT_TABLE) {
        pthread_mutex_lock(&retired_lock);
        unwanted = retired[next_retired];
        retired[next_retired] = table;
        next_retired = (next_retired + 1) % MOST_RETIRED;
        pthread_mutex_unlock(&retired_lock);
    }
    free(unwanted);
}
