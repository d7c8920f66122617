// Numbers the stacks that create tasks. A stack is recognised by a hash of its return addresses,
// which the frame pointers give. Only a new one is copied to the recorder.
#include "tasks/tasks.h"

#include "os/clock.h"

enum {
    CACHE_SLOTS = 1 << 17,
    CACHE_WAYS = 4,
    NUMBER_MASK = (1 << TASK_SPAWNER_BITS) - 1,
    CHAINS = 16,
    LONGEST_CHAIN = 256,
    MOST_GENERATIONS = 16,
    COPY_BURST = 10000
};
// A copy takes some microseconds, so these cost under 1% of a CPU.
#define COPY_INTERVAL_NS (NS_PER_MS / 2)

struct lineage {
    uint64_t kind;
    uint32_t parent;
    uint32_t for_children; // what the tasks that it creates take as their spawner's parent
};

// The main stack is the deep one, and mostly spawns from one place many times over. Comparing it
// with the last time is quicker than following it, since no load then waits for the one before.
// Only the main thread uses these.
struct chain {
    uint64_t context;
    uint32_t number; // 0 for none
    size_t length;
    const struct frame_record *first;
    struct frame_record records[LONGEST_CHAIN];
};

static struct {
    struct chain chains[CHAINS];
    _Atomic uint64_t cache[CACHE_SLOTS]; // a fingerprint's upper bits, and a number
    struct lineage lineages[NUMBER_MASK + 1];
    _Atomic uint32_t last_number;
    _Atomic int64_t copies_paid_until_ns;
} * tables;

_Atomic uint32_t spawners_epoch;

bool spawners_init(void)
{
    tables = tables ?: agent_map_private(sizeof *tables);
    return tables;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

// False unless the frames lead to the stack's base. Code with no frame pointer breaks the chain,
// and the hash would then be the same for different callers. `chain` may be NULL.
static bool hash_frames(const struct spawn *spawn, uint64_t *hash, struct chain *chain)
{
    const struct frame_record *frame = spawn->frame;
    if ((uint64_t)frame >= spawn->top)
        return false;
    size_t length = 0;
    for (;; frame = frame->caller) {
        *hash = mix(*hash, arch_return_address(frame->return_address));
        if (chain && length < LONGEST_CHAIN)
            chain->records[length] = *frame;
        length++;
        uint64_t next = (uint64_t)frame->caller;
        if (next <= (uint64_t)frame || next > spawn->top - sizeof *frame || next % 8)
            break;
    }
    if (chain)
        chain->length = length;
    return spawn->top - (uint64_t)frame < TASK_BASE_SIZE &&
           (spawn->is_on_main_stack || !arch_return_address(frame->return_address));
}

static bool stack_has_chain(const struct frame_record *frame, const struct chain *chain)
{
    typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
    pair difference = { 0 };
#pragma GCC unroll 4
    for (size_t i = 0; i < chain->length; frame = chain->records[i++].caller)
        difference |= *(const pair *)frame ^ *(const pair *)&chain->records[i];
    return !(difference[0] | difference[1]);
}

static bool may_copy(void)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC_COARSE), paid_ns = tables->copies_paid_until_ns;
    int64_t earliest_ns = now_ns - COPY_BURST * COPY_INTERVAL_NS;
    if (paid_ns > now_ns || tables->last_number >= TASK_SPAWNER_REFUSED - 1)
        return false;
    // Threads that race here get a copy for free, which does no harm.
    tables->copies_paid_until_ns =
        (paid_ns > earliest_ns ? paid_ns : earliest_ns) + COPY_INTERVAL_NS;
    return true;
}

// Recursion folds here. When an ancestor already runs the same code, this task's children count as
// that ancestor's. So a chain keeps its origin and its last link, and repeats nothing between.
static uint32_t parent_for_children(uint32_t number, uint32_t parent, uint64_t kind)
{
    unsigned generations = 1;
    for (uint32_t at = parent; at; at = tables->lineages[at].parent, generations++)
        if (tables->lineages[at].kind == kind)
            return at;
    return generations < MOST_GENERATIONS ? number : 0;
}

static uint32_t add_spawner(const struct spawn *spawn, uint32_t parent)
{
    const struct agent_shared *shared = agent_link();
    if (!shared)
        spawners_epoch = 0;
    if (!shared || shared->congested || !may_copy())
        return TASK_SPAWNER_REFUSED;
    uint32_t number = ++tables->last_number;
    struct task_spawner record = { number, parent, spawn->file, spawn->line };
    if (number >= TASK_SPAWNER_REFUSED ||
        !agent_write_stack(RECORD_SPAWNER, &record, sizeof record, NULL, AGENT_DROP))
        return TASK_SPAWNER_REFUSED;
    tables->lineages[number] =
        (struct lineage){ spawn->kind, parent, parent_for_children(number, parent, spawn->kind) };
    return number;
}

static uint32_t number_for(const struct spawn *spawn, uint32_t parent, uint64_t hash)
{
    _Atomic uint64_t *ways = &tables->cache[hash % CACHE_SLOTS & -(uint64_t)CACHE_WAYS];
    uint64_t tag = hash & ~(uint64_t)NUMBER_MASK;
    unsigned way = 0;
    for (uint64_t entry; way < CACHE_WAYS && (entry = ways[way]); way++)
        if ((entry & ~(uint64_t)NUMBER_MASK) == tag)
            return entry & NUMBER_MASK;
    uint32_t number = add_spawner(spawn, parent);
    if (number != TASK_SPAWNER_REFUSED)
        ways[way < CACHE_WAYS ? way : number % CACHE_WAYS] = tag | number;
    return number;
}

uint32_t spawners_number(const struct spawn *spawn, uint32_t epoch)
{
    uint32_t parent = spawn->parent ? tables->lineages[spawn->parent].for_children : 0;
    uint64_t context = mix(mix(spawn->kind, (uint64_t)epoch << 32 | parent), spawn->file);
    uint64_t hash = context = mix(context, (uint32_t)spawn->line);
    struct chain *chain = spawn->is_on_main_stack ? &tables->chains[context % CHAINS] : NULL;
    if (chain && chain->number && chain->context == context && chain->first == spawn->frame &&
        stack_has_chain(spawn->frame, chain))
        return chain->number;
    if (chain)
        chain->number = 0;
    if (!hash_frames(spawn, &hash, chain))
        return add_spawner(spawn, parent);
    uint32_t number = number_for(spawn, parent, hash);
    if (chain && chain->length <= LONGEST_CHAIN && number != TASK_SPAWNER_REFUSED) {
        chain->context = context;
        chain->first = spawn->frame;
        chain->number = number;
    }
    return number;
}
