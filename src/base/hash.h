// Hash functions and the two open-addressed tables. `{0}` is an empty table.
#pragma once

#include "base/memory.h"

#include <string.h>

static inline uint64_t hash_mix(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd6e8feb86659fd93);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_u64(uint64_t value)
{
    return hash_mix(value, 0);
}

uint64_t hash_bytes(const void *data, size_t size);

// NULL leaves the hash as it is.
static inline uint64_t hash_mix_text(uint64_t hash, const char *text)
{
    return text ? hash_mix(hash, hash_bytes(text, strlen(text))) : hash;
}

// An index over items that the caller stores in an array. The caller compares them:
//
//     struct id_probe probe = id_table_probe(&table, hash);
//     for (uint32_t id; id_probe_next(&probe, &id);)
//         if (equal(items[id], wanted))
//             return id;
//     id_table_insert(&table, &probe, new_id);
struct id_table {
    struct id_slot {
        uint32_t hash, id_plus_one;
    } * slots;
    size_t mask, count;
};

struct id_probe {
    struct id_slot *slots;
    size_t mask, at;
    uint32_t hash;
};

// Makes room for `count` ids in all.
void id_table_reserve(struct id_table *table, size_t count);
void id_table_deinit(struct id_table *table);

static inline struct id_probe id_table_probe(const struct id_table *table, uint64_t hash)
{
    return (struct id_probe){ table->slots, table->mask, (uint32_t)hash & table->mask,
                              (uint32_t)hash };
}

static inline bool id_probe_next(struct id_probe *probe, uint32_t *id)
{
    while (probe->slots && probe->slots[probe->at].id_plus_one) {
        struct id_slot slot = probe->slots[probe->at];
        probe->at = (probe->at + 1) & probe->mask;
        if (slot.hash == probe->hash) {
            *id = slot.id_plus_one - 1;
            return true;
        }
    }
    return false;
}

static inline void id_table_insert(struct id_table *table, const struct id_probe *probe,
                                   uint32_t id)
{
    size_t at = probe->at;
    if (table->count * 4 >= table->mask * 3) {
        id_table_reserve(table, table->count);
        at = probe->hash & table->mask;
    }
    while (table->slots[at].id_plus_one)
        at = (at + 1) & table->mask;
    table->slots[at] = (struct id_slot){ probe->hash, id + 1 };
    table->count++;
}

// A map from any 64-bit key but UINT64_MAX to a 64-bit value, which may hold a pointer.
struct u64_map {
    struct u64_entry {
        uint64_t key_plus_one, value;
    } * entries;
    size_t mask, count;
};

// The key's value, or NULL. Like the result of u64_map_slot, valid until the map changes.
static inline uint64_t *u64_map_find(const struct u64_map *map, uint64_t key)
{
    if (!map->entries)
        return NULL;
    for (size_t at = hash_u64(key) & map->mask; map->entries[at].key_plus_one;
         at = (at + 1) & map->mask)
        if (map->entries[at].key_plus_one == key + 1)
            return &map->entries[at].value;
    return NULL;
}

static inline void *u64_map_pointer(const struct u64_map *map, uint64_t key)
{
    const uint64_t *value = u64_map_find(map, key);
    return value ? (void *)(uintptr_t)*value : NULL;
}

// The key's value, added as 0 if absent.
uint64_t *u64_map_slot(struct u64_map *map, uint64_t key);
bool u64_map_remove(struct u64_map *map, uint64_t key);
// Visits every entry of a map that does not change meanwhile. Start with `*position` at 0.
bool u64_map_next(const struct u64_map *map, size_t *position, uint64_t *key, uint64_t *value);
void u64_map_deinit(struct u64_map *map);
