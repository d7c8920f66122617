#include "capture/windows/code_map.h"

#include <winternl.h>

enum {
    MOST_IMAGES = 4096,
    EXECUTABLE = PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY,
};

static uint64_t read_word(HANDLE process, uint64_t address)
{
    uint64_t word;
    return process_read(process, address, &word, sizeof word) == sizeof word ? word : 0;
}

static struct code_area *area_at(const struct code_map *map, uint64_t address)
{
    vec_for_each (area, &map->areas)
        if (area->start <= address && address < area->limit)
            return area;
    return NULL;
}

// It replaces what it overlaps.
static void add_area(struct code_map *map, struct code_area added)
{
    size_t kept = 0;
    vec_for_each (area, &map->areas)
        if (area->start < added.limit && added.start < area->limit)
            free(area->path);
        else
            map->areas.items[kept++] = *area;
    map->areas.len = kept;
    added.is_new = true;
    vec_push(&map->areas, added);
}

static void add_image(struct code_map *map, HANDLE process, const LDR_DATA_TABLE_ENTRY *entry)
{
    // The size follows the entry point, among the members that winternl.h leaves unnamed.
    uint64_t start = (uint64_t)entry->DllBase,
             limit = start + (uint32_t)(uintptr_t)entry->Reserved3[1];
    const struct code_area *known = area_at(map, start);
    if (start >= limit || (known && known->start == start && known->limit == limit &&
                           known->timestamp == entry->TimeDateStamp))
        return;
    size_t size = entry->FullDllName.Length;
    AUTO_FREE wchar_t *path = xcalloc(size / sizeof *path + 2, sizeof *path);
    if (size && process_read(process, (uint64_t)entry->FullDllName.Buffer, path, size) == size)
        add_area(map, (struct code_area){ start, limit, entry->TimeDateStamp, path_from_wide(path),
                                          true });
}

bool code_map_update(struct code_map *map, HANDLE process, bool in_any_case)
{
    const size_t links = offsetof(LDR_DATA_TABLE_ENTRY, InMemoryOrderLinks);
    if (!map->list) {
        uint64_t loader = read_word(process, process_block(process) + offsetof(PEB, Ldr));
        map->list = loader ? loader + offsetof(PEB_LDR_DATA, InMemoryOrderModuleList) : 0;
    }
    uint64_t last = map->list ? read_word(process, map->list + offsetof(LIST_ENTRY, Blink)) : 0;
    if (!last || last == map->list)
        return false;
    uint64_t base = read_word(process, last - links + offsetof(LDR_DATA_TABLE_ENTRY, DllBase));
    if (!in_any_case && last == map->last_entry && base == map->last_base)
        return true;
    // The process runs on, so a walk may not come round. Then the next call makes another.
    LDR_DATA_TABLE_ENTRY entry;
    uint64_t at = last;
    for (size_t count = 0; at != map->list && count < MOST_IMAGES &&
                           process_read(process, at - links, &entry, sizeof entry) == sizeof entry;
         count++, at = (uint64_t)entry.InMemoryOrderLinks.Blink)
        add_image(map, process, &entry);
    map->last_entry = at == map->list ? last : 0;
    map->last_base = base;
    return true;
}

// Returns where the next region starts, or 0.
static uint64_t add_if_generated(struct code_map *map, HANDLE process, uint64_t address)
{
    MEMORY_BASIC_INFORMATION region;
    if (!VirtualQueryEx(process, (void *)address, &region, sizeof region))
        return 0;
    uint64_t start = (uint64_t)region.BaseAddress, limit = start + region.RegionSize;
    if (region.State == MEM_COMMIT && region.Type != MEM_IMAGE && region.Protect & EXECUTABLE)
        add_area(map, (struct code_area){ .start = start, .limit = limit, .path = xstrdup("") });
    return limit;
}

void code_map_explain(struct code_map *map, HANDLE process, uint64_t address)
{
    enum {
        MOST_STEPS = 16
    };
    MEMORY_BASIC_INFORMATION region;
    if (area_at(map, address) || !VirtualQueryEx(process, (void *)address, &region, sizeof region))
        return;
    // A query tells only of what follows its address, and callers may lie before it.
    uint64_t next = (uint64_t)region.AllocationBase;
    for (size_t i = 0; next && next <= address && i < MOST_STEPS; i++)
        next = add_if_generated(map, process, next);
    if (!area_at(map, address))
        add_if_generated(map, process, address);
}

void code_map_search(struct code_map *map, HANDLE process)
{
    uint64_t address = 0;
    do {
        const struct code_area *known = area_at(map, address);
        address = known ? known->limit : add_if_generated(map, process, address);
    } while (address);
}

void code_map_deinit(struct code_map *map)
{
    vec_for_each (area, &map->areas)
        free(area->path);
    vec_free(&map->areas);
}
