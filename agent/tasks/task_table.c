// A word for each place in memory at which a task may lie. Every new task overwrites its own, so
// nothing is ever searched for or removed, and only pages that hold tasks cost memory.
#include "tasks/tasks.h"

enum {
    ADDRESS_BITS = 48,
    PLACE_BITS = 7, // no task is smaller than this
    BLOCK_BITS = 28,
    BLOCKS = 1 << (ADDRESS_BITS - BLOCK_BITS),
    BLOCK_WORDS = 1 << (BLOCK_BITS - PLACE_BITS)
};

static uint32_t *_Atomic *blocks;

bool task_table_init(void)
{
    blocks = blocks ?: agent_map_private(BLOCKS * sizeof *blocks);
    return blocks;
}

static uint32_t *add_block(uint32_t *_Atomic *slot)
{
    uint32_t *block = agent_map_private(BLOCK_WORDS * sizeof *block), *other = NULL;
    if (!block || atomic_compare_exchange_strong(slot, &other, block))
        return block;
    agent_unmap(block, BLOCK_WORDS * sizeof *block);
    return other;
}

static uint32_t *word_of(const void *task, bool may_add)
{
    uint64_t address = (uint64_t)task;
    if (address >> ADDRESS_BITS)
        return NULL;
    uint32_t *_Atomic *slot = &blocks[address >> BLOCK_BITS];
    uint32_t *block = atomic_load_explicit(slot, memory_order_acquire);
    if (!block && may_add)
        block = add_block(slot);
    return block ? &block[(address >> PLACE_BITS) % BLOCK_WORDS] : NULL;
}

void task_table_set(const void *task, uint32_t spawner)
{
    uint32_t *word = word_of(task, spawner != 0);
    if (word)
        *word = spawner;
}

uint32_t task_table_get(const void *task)
{
    const uint32_t *word = word_of(task, false);
    return word ? *word : 0;
}
