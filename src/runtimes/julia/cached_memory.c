#include "runtimes/julia/cached_memory.h"

enum {
    LONGEST_RUN = 16 // pages in one read
};

bool cached_memory_fetch(struct cached_memory *cache, uint64_t number)
{
    if (!number || number > INT64_MAX / CACHE_PAGE)
        return false;
    // A reader that moves steadily up is read ahead of, further each time.
    cache->run = number == cache->next_number ? MIN(cache->run * 2, LONGEST_RUN) : 1;
    size_t place = number % CACHE_PAGES, wanted = MIN(cache->run, CACHE_PAGES - place);
    size_t got =
        memory_read(cache->source, number * CACHE_PAGE, cache->words[place], wanted * CACHE_PAGE) /
        CACHE_PAGE;
    for (size_t i = 0; i < got; i++)
        cache->numbers[place + i] = number + i;
    cache->next_number = number + got;
    return got;
}

static size_t read_memory(struct target *target, uint32_t tid, uint64_t address, void *out,
                          size_t size)
{
    (void)tid;
    struct cached_memory *cache = (struct cached_memory *)target;
    if (size == sizeof(uint64_t) && address % size == 0 && cached_has(cache, address)) {
        memcpy(out, &(uint64_t){ cached_word(cache, address) }, sizeof(uint64_t));
        return size;
    }
    size_t done = 0;
    while (done < size) {
        uint64_t number = (address + done) / CACHE_PAGE, offset = (address + done) % CACHE_PAGE;
        size_t place = number % CACHE_PAGES, part = MIN(size - done, CACHE_PAGE - offset);
        if (!cached_has(cache, address + done))
            break;
        memcpy((uint8_t *)out + done, (const uint8_t *)cache->words[place] + offset, part);
        done += part;
    }
    return done;
}

struct cached_memory *cached_memory_create(struct process_memory source)
{
    struct cached_memory *cache = xcalloc(1, sizeof *cache);
    cache->target.read_memory = read_memory;
    cache->source = source;
    return cache;
}
