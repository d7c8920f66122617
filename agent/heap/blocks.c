// The addresses of live sampled blocks. Every free looks at one byte of the filter, and only comes
// here when that is not 0.
#include "arch/agent_arch.h"
#include "heap/heap.h"

enum {
    SHARDS = 32,
    FIRST_CAPACITY = 256,
    SATURATED = 255 // a filter byte that reaches this stays there
};

struct block {
    uint64_t address, id;
};

// An open-addressed table. Its lock also covers the filter bytes of its addresses.
struct shard {
    _Alignas(64) atomic_flag locked;
    struct block *blocks;
    size_t capacity, count;
};

uint8_t *heap_filter;
static struct shard *shards;

bool heap_blocks_init(void)
{
    shards = agent_map_private(SHARDS * sizeof *shards);
    heap_filter = agent_map_private(HEAP_FILTER_SIZE);
    return shards && heap_filter;
}

static struct shard *lock_shard(uint64_t address)
{
    struct shard *shard = &shards[(heap_filter_index(address) * 0x9e3779b1U >> 16) % SHARDS];
    for (int tries = 0; atomic_flag_test_and_set_explicit(&shard->locked, memory_order_acquire);)
        if (++tries > 100)
            raw_sleep_us(1);
    return shard;
}

static void unlock_shard(struct shard *shard)
{
    atomic_flag_clear_explicit(&shard->locked, memory_order_release);
}

static size_t home_of(const struct shard *shard, uint64_t address)
{
    return (address * 0x9e3779b97f4a7c15 >> 32) & (shard->capacity - 1);
}

// The address's entry, or the empty one where it belongs.
static struct block *find(const struct shard *shard, uint64_t address)
{
    size_t at = home_of(shard, address);
    while (shard->blocks[at].address && shard->blocks[at].address != address)
        at = (at + 1) & (shard->capacity - 1);
    return &shard->blocks[at];
}

static bool grow(struct shard *shard)
{
    struct block *old = shard->blocks;
    size_t old_capacity = shard->capacity, capacity = old ? old_capacity * 2 : FIRST_CAPACITY;
    struct block *blocks = agent_map_private(capacity * sizeof *blocks);
    if (!blocks)
        return false;
    shard->blocks = blocks;
    shard->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].address)
            *find(shard, old[i].address) = old[i];
    if (old)
        agent_unmap(old, old_capacity * sizeof *old);
    return true;
}

uint64_t heap_blocks_add(uint64_t address, uint64_t id)
{
    struct shard *shard = lock_shard(address);
    uint64_t untracked = id;
    if (shard->count * 2 < shard->capacity || grow(shard)) {
        struct block *block = find(shard, address);
        uint8_t *filter = &heap_filter[heap_filter_index(address)];
        untracked = block->id;
        shard->count += !untracked;
        *filter += !untracked && *filter != SATURATED;
        *block = (struct block){ address, id };
    }
    unlock_shard(shard);
    return untracked;
}

// Moves later entries back over the gap, so that no search stops short.
static void remove_at(struct shard *shard, size_t gap)
{
    size_t mask = shard->capacity - 1;
    for (size_t at = (gap + 1) & mask; shard->blocks[at].address; at = (at + 1) & mask) {
        if (((at - home_of(shard, shard->blocks[at].address)) & mask) >= ((at - gap) & mask)) {
            shard->blocks[gap] = shard->blocks[at];
            gap = at;
        }
    }
    shard->blocks[gap] = (struct block){ 0 };
    shard->count--;
}

uint64_t heap_blocks_take(uint64_t address)
{
    if (!address)
        return 0;
    struct shard *shard = lock_shard(address);
    struct block *block = shard->count ? find(shard, address) : NULL;
    uint64_t id = block ? block->id : 0;
    if (id) {
        uint8_t *filter = &heap_filter[heap_filter_index(address)];
        *filter -= *filter != SATURATED;
        remove_at(shard, block - shard->blocks);
    }
    unlock_shard(shard);
    return id;
}
