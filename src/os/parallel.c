#include "os/parallel.h"

#include "base/memory.h"
#include "os/thread.h"

size_t parallel_parts(size_t amount, size_t least)
{
    if (amount < 2 * least)
        return 1;
    size_t cores = thread_usable_cores();
    return MIN(MIN(cores, PARALLEL_MOST_PARTS), amount / least);
}

void parallel_each(void *(*run)(void *item), void *items, size_t count, size_t item_size)
{
    AUTO_FREE pthread_t *threads = xcalloc(count, sizeof *threads);
    size_t started = 1;
    while (
        started < count &&
        thread_try_start("auger-part", run, (char *)items + started * item_size, &threads[started]))
        started++;
    for (size_t i = 0; i < count; i++)
        if (!i || i >= started)
            run((char *)items + i * item_size);
    while (--started)
        pthread_join(threads[started], NULL);
}
