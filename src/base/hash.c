#include "base/hash.h"

#include <string.h>

uint64_t hash_bytes(const void *data, size_t size)
{
    const uint8_t *at = data;
    uint64_t hash = size, word = 0;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_mix(hash, word);
    }
    // The last bytes count as a big-endian number. Where it can, one read spares a loop.
    if (at != data) {
        memcpy(&word, at + size - sizeof word, sizeof word);
        word = __builtin_bswap64(word) & ((UINT64_C(1) << 8 * size) - 1);
    } else {
        while (size--)
            word = word << 8 | *at++;
    }
    return hash_u64(hash_mix(hash, word));
}

void id_table_reserve(struct id_table *table, size_t count)
{
    size_t mask = MAX(table->mask, 15);
    while (count * 4 >= mask * 3)
        mask = mask * 2 + 1;
    if (mask == table->mask)
        return;
    struct id_slot *slots = xcalloc(mask + 1, sizeof *slots);
    for (size_t i = 0; table->slots && i <= table->mask; i++) {
        if (!table->slots[i].id_plus_one)
            continue;
        size_t at = table->slots[i].hash & mask;
        while (slots[at].id_plus_one)
            at = (at + 1) & mask;
        slots[at] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->mask = mask;
}

void id_table_deinit(struct id_table *table)
{
    free(table->slots);
    *table = (struct id_table){ 0 };
}

static struct u64_entry *entry_for(const struct u64_map *map, uint64_t key)
{
    size_t at = hash_u64(key) & map->mask;
    while (map->entries[at].key_plus_one && map->entries[at].key_plus_one != key + 1)
        at = (at + 1) & map->mask;
    return &map->entries[at];
}

static void grow_map(struct u64_map *map)
{
    struct u64_map old = *map;
    map->mask = old.entries ? old.mask * 2 + 1 : 15;
    map->entries = xcalloc(map->mask + 1, sizeof *map->entries);
    for (size_t i = 0; old.entries && i <= old.mask; i++)
        if (old.entries[i].key_plus_one)
            *entry_for(map, old.entries[i].key_plus_one - 1) = old.entries[i];
    free(old.entries);
}

uint64_t *u64_map_slot(struct u64_map *map, uint64_t key)
{
    if (!map->entries || map->count * 4 >= map->mask * 3)
        grow_map(map);
    struct u64_entry *entry = entry_for(map, key);
    if (!entry->key_plus_one) {
        *entry = (struct u64_entry){ key + 1, 0 };
        map->count++;
    }
    return &entry->value;
}

bool u64_map_remove(struct u64_map *map, uint64_t key)
{
    if (!u64_map_find(map, key))
        return false;
    // Later entries of the run move back into the hole, so no tombstones pile up.
    size_t hole = (size_t)(entry_for(map, key) - map->entries);
    for (size_t at = (hole + 1) & map->mask; map->entries[at].key_plus_one;
         at = (at + 1) & map->mask) {
        size_t home = hash_u64(map->entries[at].key_plus_one - 1) & map->mask;
        if (((at - home) & map->mask) >= ((at - hole) & map->mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].key_plus_one = 0;
    map->count--;
    return true;
}

bool u64_map_next(const struct u64_map *map, size_t *position, uint64_t *key, uint64_t *value)
{
    while (map->entries && *position <= map->mask) {
        const struct u64_entry *entry = &map->entries[(*position)++];
        if (entry->key_plus_one) {
            *key = entry->key_plus_one - 1;
            *value = entry->value;
            return true;
        }
    }
    return false;
}

void u64_map_deinit(struct u64_map *map)
{
    free(map->entries);
    *map = (struct u64_map){ 0 };
}
