#include "features/regions/spans.h"

enum {
    MOST_OPEN = 1 << 18,
    MOST_STACKS = 1 << 18
};

// The map cannot hold the largest key.
static uint64_t map_key(uint64_t key)
{
    return MIN(key, UINT64_MAX - 1);
}

static void free_chain(struct span *span)
{
    for (struct span *outer; span; span = outer) {
        outer = span->outer;
        free(span);
    }
}

void spans_deinit(struct spans *spans)
{
    uint64_t key, span;
    for (size_t at = 0; u64_map_next(&spans->innermost, &at, &key, &span);)
        free_chain((struct span *)(uintptr_t)span);
    free_chain(spans->spare);
    u64_map_deinit(&spans->innermost);
    vec_free(&spans->stacks);
}

struct span *spans_open(struct spans *spans, uint64_t key, struct span **newest)
{
    if (spans->count == MOST_OPEN)
        return NULL;
    spans->count++;
    struct span *span = spans->spare ?: xcalloc(1, sizeof *span);
    spans->spare = span->outer;
    uint64_t *slot = u64_map_slot(&spans->innermost, map_key(key));
    span->outer = (struct span *)(uintptr_t)*slot;
    *slot = (uintptr_t)span;
    span->link = newest;
    span->older = newest ? *newest : NULL;
    if (span->older)
        span->older->link = &span->older;
    if (newest)
        *newest = span;
    return span;
}

struct span *spans_innermost(const struct spans *spans, uint64_t key)
{
    return u64_map_pointer(&spans->innermost, map_key(key));
}

static void unlink_span(struct span *span)
{
    if (!span->link)
        return;
    if (span->older)
        span->older->link = span->link;
    *span->link = span->older;
    span->link = NULL;
}

void spans_close(struct spans *spans, uint64_t key)
{
    struct span *span = spans_innermost(spans, key);
    if (span->outer)
        *u64_map_slot(&spans->innermost, map_key(key)) = (uintptr_t)span->outer;
    else
        u64_map_remove(&spans->innermost, map_key(key));
    unlink_span(span);
    span->outer = spans->spare;
    spans->spare = span;
    spans->count--;
}

void spans_unlist(struct span **newest)
{
    while (*newest)
        unlink_span(*newest);
}

u64_vec spans_keys(const struct spans *spans)
{
    u64_vec keys = { 0 };
    uint64_t key, span;
    for (size_t at = 0; u64_map_next(&spans->innermost, &at, &key, &span);)
        vec_push(&keys, key);
    return keys;
}

void spans_note_stack(struct spans *spans, uint64_t low, uint64_t high)
{
    if (low >= high || (low == spans->last_noted.low && high == spans->last_noted.high))
        return;
    size_t first = vec_count_up_to(&spans->stacks, high, low), end = first;
    while (end < spans->stacks.len && spans->stacks.items[end].low < high)
        end++;
    if (end == first && spans->stacks.len == MOST_STACKS)
        return;
    if (end != first + 1)
        vec_splice(&spans->stacks, first, end - first, 1);
    spans->stacks.items[first] = spans->last_noted = (struct task_stack){ low, high };
}

const struct span *spans_on_stack(const struct spans *spans, uint64_t sp)
{
    size_t count = vec_count_up_to(&spans->stacks, low, sp);
    if (!count || sp >= spans->stacks.items[count - 1].high)
        return NULL;
    return spans_innermost(spans, spans->stacks.items[count - 1].low);
}
