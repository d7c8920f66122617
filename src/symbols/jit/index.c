#include "symbols/jit/index.h"

#include "symbols/jit/store.h"

enum {
    PAGE_SHIFT = 12
};

void jit_index_add(struct jit_index *index, uint64_t start, uint64_t size, int64_t from_ns,
                   struct jit_code *code)
{
    if (!size || size > JIT_MAX_RANGE || start > UINT64_MAX - size)
        return;
    for (uint64_t page = start >> PAGE_SHIFT; page <= (start + size - 1) >> PAGE_SHIFT; page++) {
        uint64_t *newest = u64_map_slot(&index->pages, page);
        vec_push(&index->links,
                 (struct jit_link){ (uint32_t)index->ranges.len, (uint32_t)*newest });
        *newest = index->links.len;
    }
    vec_push(&index->ranges, (struct jit_range){ start, start + size, from_ns, INT64_MAX, code });
    code->range_count++;
}

struct jit_range *jit_index_find(const struct jit_index *index, uint64_t address, int64_t time_ns)
{
    const uint64_t *newest = u64_map_find(&index->pages, address >> PAGE_SHIFT);
    struct jit_range *later = NULL;
    for (uint64_t at = newest ? *newest : 0; at; at = index->links.items[at - 1].next) {
        struct jit_range *range = &index->ranges.items[index->links.items[at - 1].range];
        if (address < range->start || address >= range->limit)
            continue;
        if (range->from_ns <= time_ns)
            return time_ns < range->until_ns ? range : later;
        later = range;
    }
    return later;
}

void jit_index_copy(struct jit_index *into, const struct jit_index *from)
{
    vec_for_each (range, &from->ranges) {
        jit_index_add(into, range->start, range->limit - range->start, range->from_ns, range->code);
        vec_last(&into->ranges).until_ns = range->until_ns;
    }
}

void jit_index_deinit(struct jit_index *index)
{
    vec_free(&index->ranges);
    vec_free(&index->links);
    u64_map_deinit(&index->pages);
}
