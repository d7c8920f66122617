#include "features/memory/split.h"

#include <math.h>

enum {
    GRANULE = 1 << 20,
    // A larger block may have a mapping to itself, which may later be anyone's.
    LARGEST_IN_ARENA = 128 << 10,
    UNEXPLAINED = MEMORY_PART_COUNT
};

// The later ones are the better evidence of whose a mapping is.
enum sample_kind {
    SAMPLE_NONE,
    SAMPLE_LARGE,
    SAMPLE_SMALL,
    SAMPLE_POOLED,
    SAMPLE_KINDS
};

struct area_use {
    uint64_t start, limit;
    enum sample_kind evidence;
    double sampled[MEMORY_PART_COUNT];
};
typedef VEC(struct area_use) area_use_vec;

void territory_add(struct territory *territory, const struct heap_entry *entry)
{
    enum {
        MOST_GRANULES = 1 << 22
    };
    bool is_small = (double)entry->amount.bytes < LARGEST_IN_ARENA * entry->amount.objects;
    enum sample_kind kind = entry->is_pooled ? SAMPLE_POOLED
                            : is_small       ? SAMPLE_SMALL
                                             : SAMPLE_LARGE;
    if (territory->addresses.count < MOST_GRANULES)
        *u64_map_slot(&territory->addresses, entry->address / GRANULE * SAMPLE_KINDS + kind) =
            entry->address;
}

static struct area_use *area_at(area_use_vec *uses, uint64_t address)
{
    size_t before = vec_count_up_to(uses, start, address);
    return before && address < uses->items[before - 1].limit ? &uses->items[before - 1] : NULL;
}

static void add_evidence(area_use_vec *uses, const struct territory *territory)
{
    uint64_t key, address;
    for (size_t at = 0; u64_map_next(&territory->addresses, &at, &key, &address);) {
        struct area_use *use = area_at(uses, address);
        if (use)
            use->evidence = MAX(use->evidence, key % SAMPLE_KINDS);
    }
}

static enum memory_part part_of(const struct heap_block *block)
{
    if (!block->is_collected)
        return MEMORY_MALLOC;
    return block_counts(block->state)    ? MEMORY_GC_LIVE
           : block->state == BLOCK_YOUNG ? MEMORY_GC_YOUNG
                                         : MEMORY_GC_GARBAGE;
}

// Returns the bytes of the young ones.
static int64_t add_blocks(area_use_vec *uses, const struct heap_ledger *ledger, uint32_t pid,
                          int64_t until_ns)
{
    int64_t young_bytes = 0;
    struct heap_block block;
    for (size_t at = 0; heap_ledger_next_block(ledger, pid, &at, &block);) {
        if (block.state == BLOCK_FREED || block.time_ns > until_ns)
            continue;
        struct area_use *use = area_at(uses, block.address);
        if (use)
            use->sampled[part_of(&block)] += (double)block.bytes;
        young_bytes = value_sum(young_bytes, block.state == BLOCK_YOUNG ? block.bytes : 0);
    }
    return young_bytes;
}

// The part that has what no sample in the mapping stands for.
static int part_of_rest(enum area_kind kind, enum sample_kind evidence, bool is_covered)
{
    switch (kind) {
    case AREA_FILE:
        return MEMORY_FILES;
    case AREA_CODE:
        return MEMORY_JIT;
    case AREA_AGENT:
        return MEMORY_PROFILER;
    default:
        break;
    }
    if (kind == AREA_STACK && evidence < SAMPLE_SMALL)
        return MEMORY_STACKS;
    if (!is_covered)
        return UNEXPLAINED;
    if (evidence == SAMPLE_POOLED)
        return MEMORY_GC_GARBAGE;
    bool is_arena = kind == AREA_BREAK || evidence == SAMPLE_SMALL ||
                    (kind == AREA_UNRESERVED && evidence == SAMPLE_LARGE);
    return is_arena ? MEMORY_MALLOC_OVERHEAD : MEMORY_ANONYMOUS;
}

// Blocks that were never written to are not resident, so the samples may stand for too much.
static void add_area(struct split *split, const struct area_use *use, int rest, double resident,
                     int64_t counted)
{
    double sampled = 0;
    for (int part = 0; part < MEMORY_PART_COUNT; part++)
        sampled += use->sampled[part];
    int64_t left = counted;
    for (int part = 0; part < MEMORY_PART_COUNT; part++) {
        // Rounding down would leave stray bytes to the rest.
        int64_t bytes =
            (int64_t)ceil(use->sampled[part] / MAX(sampled, resident) * (double)counted);
        bytes = MIN(bytes, left);
        split->parts[part] += bytes;
        left -= bytes;
    }
    if (rest != UNEXPLAINED)
        split->parts[rest] += left;
}

// The agent's pages are shared only with the recorder, which is not of the tree.
static int64_t share_in_tree(const struct memory_area *area)
{
    return area->kind == AREA_AGENT ? area->resident : area->proportional;
}

void split_memory(const struct split_request *request, struct split *whole, struct split *shared)
{
    *whole = *shared = (struct split){ 0 };
    AUTO_VEC area_use_vec uses = { 0 };
    for (const struct memory_area *area = request->areas;
         area < request->areas + request->area_count; area++) {
        whole->resident += area->resident;
        shared->resident += share_in_tree(area);
        whole->file_bytes += area->kind == AREA_FILE ? area->resident : 0;
        shared->file_bytes += area->kind == AREA_FILE ? area->proportional : 0;
        vec_push(&uses, (struct area_use){ .start = area->start, .limit = area->limit });
    }
    if (!request->ledger)
        return;
    add_evidence(&uses, request->territory);
    whole->young_bytes = shared->young_bytes =
        add_blocks(&uses, request->ledger, request->pid, INT64_MAX);
    if (request->parent_territory) {
        add_evidence(&uses, request->parent_territory);
        add_blocks(&uses, request->ledger, request->parent_pid, request->fork_ns);
    }
    for (size_t i = 0; i < uses.len; i++) {
        const struct memory_area *area = &request->areas[i];
        int rest = part_of_rest(area->kind, uses.items[i].evidence, request->is_covered);
        add_area(whole, &uses.items[i], rest, (double)area->resident, area->resident);
        add_area(shared, &uses.items[i], rest, (double)area->resident, share_in_tree(area));
    }
}
