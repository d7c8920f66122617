// The names of regions, marks and counters, which all threads share. The table takes no lock, so it
// is safe across forks and in signal handlers.
#include "regions/regions.h"

#include <string.h>
#include <sys/mman.h>

enum {
    MOST_NAMES = 1 << 16,
    SLOTS = 2 * MOST_NAMES,
    ARENA_WORDS = 1 << LOG_NAME_BITS,
    RECENT_BITS = 9
};

// Mapped on first use, since most programs name nothing, and some limit their address space.
static struct store {
    uint64_t arena[ARENA_WORDS]; // a name's id is its place in here
    _Atomic uint32_t slots[SLOTS];
} * _Atomic store;
static _Atomic uint64_t words_used = 1;
static _Atomic uint32_t name_count;
static struct name other = { .text = "[other]" };
// By the address of the caller's text. A buffer may be reused, so a hit is still compared.
static _Atomic uint32_t recent[1 << RECENT_BITS];

static bool open_store(void)
{
    if (store)
        return true;
    struct store *none = NULL,
                 *made = agent_map(NULL, sizeof *made, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (made && !atomic_compare_exchange_strong(&store, &none, made))
        agent_unmap(made, sizeof *made);
    return store != NULL;
}

void *names_allocate(size_t size)
{
    uint64_t words = (size + 7) / 8, start = atomic_fetch_add(&words_used, words);
    return start + words <= ARENA_WORDS && open_store() ? &store->arena[start] : NULL;
}

uint32_t name_id(const struct name *name)
{
    return name == &other ? REGION_OTHER_NAME : (const uint64_t *)name - store->arena;
}

static struct name *name_at(uint32_t id)
{
    return (struct name *)&store->arena[id];
}

struct name *name_with_id(uint32_t id)
{
    if (id == REGION_OTHER_NAME)
        return &other;
    bool fits = store && id < ARENA_WORDS - sizeof(struct name) / 8;
    return fits && name_at(id)->text == (const char *)(name_at(id) + 1) ? name_at(id) : NULL;
}

static uint32_t hash_text(const char *text, size_t length, uint32_t use)
{
    uint64_t hash = use;
    for (size_t i = 0; i < length; i++)
        hash = hash * 1000003 + (uint8_t)text[i];
    return span_key(hash, length);
}

static struct name *make_name(const char *text, size_t length, uint32_t use)
{
    struct name *name = name_count < MOST_NAMES ? names_allocate(sizeof *name + length + 1) : NULL;
    if (!name)
        return NULL;
    name_count++;
    name->use = use;
    name->text = memcpy(name + 1, text, length);
    return name;
}

struct name *name_intern(const char *text, size_t length, uint32_t use)
{
    length = strnlen(text, length < REGION_LONGEST_NAME ? length : REGION_LONGEST_NAME);
    if (!open_store())
        return &other;
    struct name *made = NULL;
    for (uint32_t at = hash_text(text, length, use);; at++) {
        uint32_t id = store->slots[at % SLOTS];
        if (!id) {
            made = made ?: make_name(text, length, use);
            if (!made)
                return &other;
            if (atomic_compare_exchange_strong(&store->slots[at % SLOTS], &id, name_id(made)))
                return made;
        }
        struct name *known = name_at(id);
        if (known->use == use && strncmp(known->text, text, length) == 0 && !known->text[length])
            return known;
    }
}

static __attribute__((noinline)) uint32_t find_and_tell(const char *text, uint32_t epoch,
                                                        _Atomic uint32_t *cached)
{
    struct name *name = name_intern(text, SIZE_MAX, NAME_PLAIN);
    struct region_name_id told = { name_id(name) };
    if (name->told_epoch != epoch &&
        agent_write(RECORD_REGION_NAME, &told, sizeof told, name->text, AGENT_WAIT)) {
        name->told_epoch = epoch;
        region_log_keep_order();
    }
    atomic_store_explicit(cached, told.id, memory_order_release);
    return told.id;
}

uint32_t name_logged_id(const char *text, uint32_t epoch)
{
    _Atomic uint32_t *cached = &recent[(uintptr_t)text * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
    uint32_t id = atomic_load_explicit(cached, memory_order_acquire);
    if (LIKELY(id && name_at(id)->told_epoch == epoch &&
               strcmp((const char *)(name_at(id) + 1), text) == 0))
        return id;
    return find_and_tell(text, epoch, cached);
}
