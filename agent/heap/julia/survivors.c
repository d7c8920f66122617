#include "heap/julia/survivors.h"

#include "arch/agent_arch.h"
#include "heap/collector.h"

#include <string.h>

enum {
    MARKED = 1, // in the word before an object
    FIRST_CAPACITY = 1024
};

struct watched {
    uint64_t id : 63, is_pooled : 1;
    uint64_t object;
};

static struct {
    atomic_flag locked;
    struct watched *items;
    size_t count, capacity;
} table;

// A node of Julia's list. Julia frees only the nodes that it is asked to take off.
static struct callback {
    struct callback *next;
    void (*function)(int full);
} after_collection;

static _Atomic bool is_working, saw_marking;
static _Atomic uint64_t marked_id; // the latest sample that a collection has judged

static void lock(void)
{
    while (atomic_flag_test_and_set_explicit(&table.locked, memory_order_acquire))
        raw_sleep_us(1);
}

static void unlock(void)
{
    atomic_flag_clear_explicit(&table.locked, memory_order_release);
}

static bool grow(void)
{
    size_t capacity = table.capacity ? table.capacity * 2 : FIRST_CAPACITY;
    struct watched *items = agent_map_private(capacity * sizeof *items);
    if (!items)
        return false;
    if (table.items) {
        memcpy(items, table.items, table.count * sizeof *items);
        agent_unmap(table.items, table.capacity * sizeof *items);
    }
    table.items = items;
    table.capacity = capacity;
    return true;
}

void survivors_watch(uint64_t id, uint64_t object, bool is_pooled)
{
    lock();
    bool has_room = table.count < table.capacity || grow();
    if (has_room)
        table.items[table.count++] = (struct watched){ id, is_pooled, object };
    unlock();
    if (!has_room)
        heap_send_free(id);
}

void survivors_forget(void)
{
    table.count = 0;
    unlock();
}

static bool is_marked(struct watched watched)
{
    // 1.10 resizes a large string with realloc, which may unmap its old place.
    uint64_t header = watched.object - 8;
    return (watched.is_pooled || agent_can_read(header)) && (*(uint64_t *)header & MARKED);
}

static void report_deaths(bool of_all)
{
    lock();
    size_t kept = 0;
    for (size_t i = 0; i < table.count; i++) {
        if (!of_all && is_marked(table.items[i]))
            table.items[kept++] = table.items[i];
        else
            heap_send_free(table.items[i].id);
    }
    table.count = kept;
    unlock();
}

static void report_collection(void)
{
    uint64_t id = atomic_exchange(&marked_id, 0);
    if (id)
        agent_write(RECORD_HEAP_COLLECTION, &(struct heap_collection){ id },
                    sizeof(struct heap_collection), NULL, AGENT_WAIT);
}

// All other threads are stopped, and the sweep has freed nothing yet.
uint64_t collector_on_sweep(HANDLER_PARAMETERS)
{
    saw_marking = true;
    if (collector_is_sampling() && agent_link()) {
        report_deaths(false);
        marked_id = heap_last_id();
    }
    return CALL_ORIGINAL();
}

// The sweep has reported its frees of large objects by now.
static void on_collected(int full)
{
    (void)full;
    if (!saw_marking && atomic_exchange(&is_working, false)) {
        agent_write(RECORD_HEAP_PROBLEM, NULL, 0,
                    "this build of Julia sweeps where Auger cannot watch, so objects up to 2 KB "
                    "are missing from what is in use",
                    AGENT_WAIT);
        report_deaths(true);
    }
    if (!saw_marking && collector_is_sampling())
        marked_id = heap_last_id();
    report_collection();
}

void survivors_start(uint64_t callbacks)
{
    // Julia's own way to add one would call malloc, and link the node before it is filled in.
    struct callback *_Atomic *list = (struct callback * _Atomic *)callbacks;
    after_collection = (struct callback){ *list, on_collected };
    while (!atomic_compare_exchange_weak(list, &after_collection.next, &after_collection)) {
    }
    is_working = true;
}

bool survivors_are_seen(void)
{
    return is_working;
}
