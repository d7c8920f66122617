#include "record/pathless_code.h"

#include "arch/arch.h"
#include "os/clock.h"

// A search reads all of the process's maps, and a JIT that announces nothing would ask for many.
#define SEARCH_INTERVAL_NS (250 * NS_PER_MS)

enum {
    FREE_SEARCHES = 8,
    MAX_DISPLACED = 64,
    MAX_SEARCHED = 4096,
    COMPARED_BYTES = 256,
    NEIGHBOURS = 4, // a file has about so many mappings
};

void pathless_code_init_copy(struct pathless_code *copy, const struct pathless_code *original)
{
    *copy = (struct pathless_code){ 0 };
    vec_append(&copy->displaced, original->displaced.items, original->displaced.len);
}

void pathless_code_deinit(struct pathless_code *pathless)
{
    vec_free(&pathless->displaced);
    u64_map_deinit(&pathless->searched);
}

void pathless_code_note_mapping(struct pathless_code *pathless, uint64_t start)
{
    u64_map_remove(&pathless->searched, start);
}

void pathless_code_note_displaced(struct pathless_code *pathless, struct code_range range)
{
    if (pathless->displaced.len == MAX_DISPLACED)
        vec_splice(&pathless->displaced, 0, 1, 0);
    vec_push(&pathless->displaced, range);
}

// If the process has the same bytes at `address` as `code`, narrows `range` to that code.
static bool claim(struct unwind_code *code, uint64_t bias, struct process_memory memory,
                  uint64_t address, struct code_range *range)
{
    for (size_t i = 0; code && i < code->tables->code_count; i++) {
        const struct section *section = &code->tables->code[i];
        uint64_t start = MAX(section->address + bias, range->start);
        uint64_t limit = MIN(section->address + bias + section->bytes.size, range->limit);
        if (address < start || address >= limit)
            continue;
        uint8_t seen[COMPARED_BYTES];
        size_t size = MIN(sizeof seen, limit - start);
        uint64_t from = MIN(address, limit - size);
        if (memory_read(memory, from, seen, size) != size ||
            memcmp(seen, section->bytes.data + (from - bias - section->address), size) != 0)
            return false;
        *range = (struct code_range){ start, limit, bias, code };
        return true;
    }
    return false;
}

static bool claim_as_file(struct unwind_code *code, const struct maps_entry *entry,
                          struct process_memory memory, uint64_t address, struct code_range *range)
{
    if (!code || !code->tables->loaded_count)
        return false;
    // A small file's code may share its first page, and this mapping be of either.
    uint64_t as_header = entry->start - arch_page_start(code->tables->loaded[0].address);
    return claim(code, module_load_bias(code->owner, entry->start, entry->file_offset), memory,
                 address, range) ||
           (!entry->file_offset && claim(code, as_header, memory, address, range));
}

static bool search_maps(struct binaries *binaries, struct process_memory memory, uint64_t address,
                        struct code_range *range)
{
    CLEANUP(memory_maps_deinit) struct memory_maps maps = { 0 };
    memory.target->list_maps(memory.target, memory.tid, &maps);
    const struct maps_entry *entries = maps.entries.items;
    size_t after = vec_count_up_to(&maps.entries, start, address);
    if (!after || address >= entries[after - 1].limit)
        return false;
    size_t own = after - 1, first = own - MIN(own, NEIGHBOURS);
    if (claim_as_file(binaries_for_nameless(binaries, memory.tid, &entries[own]), &entries[own],
                      memory, address, range))
        return true;

    // Moved code lies between what is left of its file's mappings.
    for (size_t i = first; i < MIN(after + NEIGHBOURS, maps.entries.len); i++)
        if (i != own && claim_as_file(binaries_for_neighbour(binaries, memory.tid, &entries[i]),
                                      &entries[i], memory, address, range))
            return true;

    for (size_t i = after; i-- > first;) {
        struct maps_entry header = entries[i];
        header.file_offset = 0;
        if (claim_as_file(binaries_for_image(binaries, memory, &header, address), &header, memory,
                          address, range))
            return true;
    }
    return false;
}

bool pathless_code_identify(struct pathless_code *pathless, struct binaries *binaries,
                            struct process_memory memory, uint64_t address,
                            struct code_range *range)
{
    if (u64_map_find(&pathless->searched, range->start))
        return false;
    for (size_t i = pathless->displaced.len; i--;)
        if (claim(pathless->displaced.items[i].code, pathless->displaced.items[i].bias, memory,
                  address, range))
            return true;

    int64_t now_ns = target_now_ns(memory.target);
    if (now_ns < pathless->next_search_ns)
        return false;
    if (search_maps(binaries, memory, address, range))
        return true;
    if (++pathless->failures > FREE_SEARCHES)
        pathless->next_search_ns = now_ns + SEARCH_INTERVAL_NS;
    if (pathless->searched.count >= MAX_SEARCHED)
        u64_map_deinit(&pathless->searched);
    u64_map_slot(&pathless->searched, range->start);
    return false;
}
