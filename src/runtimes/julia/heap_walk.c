#include "runtimes/julia/heap_walk.h"

#include "base/sort.h"

enum {
    BATCH = 1 << 19,
    MOST_PENDING = 16 << 20,
    MOST_RANGES = 1 << 20,
    SHORT_ARRAY = 64, // items; a longer one is followed bit by bit
    STEPS_PER_CHECK = 4096,

    GRAIN = 16, // no two objects that hold anything begin within it
    REGION = 1 << 20,
    MOST_REGIONS = 1 << 16,

    LARGE_OBJECT_HEAD = 64, // from the start of its block to an object that is in no pool
    MEMORY_HEAD = 16,       // a Memory's length and pointer, after which come its data or owner
    OPAQUE_ARRAY_HEAD = 40,
    DATA_HAS_OWNER = 3,
};

void heap_walk_init(struct heap_walk *walk, struct holder_search *search,
                    struct cached_memory *cache, struct julia_reader *reader)
{
    *walk = (struct heap_walk){ .search = search, .cache = cache, .shapes.reader = reader };
    // A list of length, capacity and items, which are the bounds of each image, the system's first.
    uint64_t bounds = julia_word(reader, julia_c_symbol(reader, "jl_linkage_blobs") + 16);
    walk->image_start = julia_word(reader, bounds);
    walk->image_size = julia_word(reader, bounds + 8) - walk->image_start;
    for (size_t i = 0; i < search->objects.len; i++) {
        const struct sought_object *object = &search->objects.items[i];
        uint64_t address = object->address & INT64_MAX;
        *u64_map_slot(&walk->sought, address) = i + 1;
        if (!object->is_pooled)
            *u64_map_slot(&walk->sought, address + LARGE_OBJECT_HEAD) = i + 1;
    }
}

void heap_walk_deinit(struct heap_walk *walk)
{
    uint64_t number, bits;
    for (size_t at = 0; u64_map_next(&walk->regions, &at, &number, &bits);)
        free((void *)(uintptr_t)bits);
    u64_map_deinit(&walk->regions);
    u64_map_deinit(&walk->sought);
    shapes_deinit(&walk->shapes);
    vec_free(&walk->modules);
    vec_free(&walk->methods);
    vec_free(&walk->tasks);
    vec_free(&walk->reached);
    vec_free(&walk->pending);
    vec_free(&walk->batch);
    vec_free(&walk->ranges);
}

static bool may_go_on(struct heap_walk *walk)
{
    if (++walk->steps % STEPS_PER_CHECK == 0) {
        struct target *target = walk->search->memory.target;
        walk->has_stopped |= walk->search->is_cancelled || walk->pending.len > MOST_PENDING ||
                             walk->ranges.len > MOST_RANGES || walk->regions.count > MOST_REGIONS ||
                             target->own_cpu_ns(target) > walk->cpu_deadline_ns ||
                             (walk->deadline_ns && walk->steps > walk->steps_before_deadline &&
                              target_now_ns(target) > walk->deadline_ns);
    }
    return !walk->has_stopped;
}

static void note_address(struct heap_walk *walk, uint64_t address)
{
    uint64_t *index = u64_map_find(&walk->sought, address & INT64_MAX);
    if (index && *index) {
        vec_push(&walk->reached, *index - 1);
        *index = 0;
    }
}

static bool is_first_visit(struct heap_walk *walk, uint64_t value)
{
    if (value / REGION != walk->last_region || !walk->last_bits) {
        uint64_t *slot = u64_map_slot(&walk->regions, value / REGION);
        if (!*slot)
            *slot = (uintptr_t)xcalloc(REGION / GRAIN / 64, sizeof(uint64_t));
        walk->last_region = value / REGION;
        walk->last_bits = (uint64_t *)(uintptr_t)*slot;
    }
    uint64_t grain = value % REGION / GRAIN, bit = UINT64_C(1) << grain % 64;
    bool is_first = !(walk->last_bits[grain / 64] & bit);
    walk->last_bits[grain / 64] |= bit;
    return is_first;
}

void heap_walk_add(struct heap_walk *walk, uint64_t value)
{
    // A run of one value, as in a filled array, would only crowd the batch.
    if (value >= CACHE_PAGE && value <= INT64_MAX && value % 8 == 0 &&
        !(walk->pending.len && vec_last(&walk->pending) == value))
        vec_push(&walk->pending, value);
}

static void add_references(struct heap_walk *walk, uint64_t address, const struct shape *shape)
{
    vec_for_each (reference, &shape->references) {
        uint64_t value = cached_word(walk->cache, address + reference->offset);
        if (reference->is_leaf && value)
            note_address(walk, value);
        else
            heap_walk_add(walk, value);
    }
}

// Takes items off the range until the batch is full.
static void follow_items(struct heap_walk *walk, struct item_range *range, size_t room)
{
    for (; range->count && walk->pending.len < room && may_go_on(walk); range->count--) {
        // The length of an array that was freed meanwhile may be any number.
        if (range->address % CACHE_PAGE < range->item_size &&
            !cached_has(walk->cache, range->address))
            range->count = 1;
        add_references(walk, range->address, range->shape);
        range->address += range->item_size;
    }
}

static void add_items(struct heap_walk *walk, struct item_range range)
{
    if (!range.shape->references.len || !range.item_size)
        return;
    if (range.count <= SHORT_ARRAY)
        follow_items(walk, &range, SIZE_MAX);
    else
        vec_push(&walk->ranges, range);
}

static void visit_vector(struct heap_walk *walk, uint64_t vector)
{
    static struct reference item;
    static const struct shape boxed = { .references = { &item, 1, 1 } };
    add_items(walk, (struct item_range){ vector + 8, cached_word(walk->cache, vector), 8, &boxed });
}

static void visit_memory(struct heap_walk *walk, uint64_t memory, const struct shape *shape)
{
    uint64_t length = cached_word(walk->cache, memory), data = cached_word(walk->cache, memory + 8);
    if (length && data != memory + MEMORY_HEAD) {
        note_address(walk, data);
        heap_walk_add(walk, cached_word(walk->cache, memory + MEMORY_HEAD));
    }
    add_items(walk, (struct item_range){ data, length, shape->item_size, shape });
}

// Most small arrays have their data inside their Memory, which then need not be read.
static void visit_plain_array(struct heap_walk *walk, uint64_t array)
{
    uint64_t data = cached_word(walk->cache, array), memory = cached_word(walk->cache, array + 8);
    if (data == memory + MEMORY_HEAD)
        note_address(walk, memory);
    else
        heap_walk_add(walk, memory);
}

static void visit_opaque_array(struct heap_walk *walk, uint64_t array, const struct shape *shape)
{
    struct {
        uint16_t how : 2, dimensions : 9, other_flags : 5;
        uint16_t item_size;
        uint32_t offset; // items that were taken off the front
    } head;
    uint64_t data = cached_word(walk->cache, array), word = cached_word(walk->cache, array + 16);
    memcpy(&head, &word, sizeof head);
    if (head.how == DATA_HAS_OWNER) {
        uint64_t extents = head.dimensions > 2 ? head.dimensions - 2 : 0;
        heap_walk_add(walk, cached_word(walk->cache, array + OPAQUE_ARRAY_HEAD + extents * 8));
        return;
    }
    note_address(walk, data - (head.dimensions == 1 ? (uint64_t)head.offset * head.item_size : 0));
    add_items(walk, (struct item_range){ data, cached_word(walk->cache, array + 8), head.item_size,
                                         shape });
}

static const struct shape *shape_of(struct heap_walk *walk, uint64_t value)
{
    return shapes_of(&walk->shapes, value, cached_word(walk->cache, value - 8) & ~UINT64_C(15));
}

static bool has_ended(struct heap_walk *walk, uint64_t task)
{
    uint64_t state;
    return julia_field_bits(walk->shapes.reader, task, "_state", &state) && state;
}

static void visit(struct heap_walk *walk, uint64_t value)
{
    const struct shape *shape = shape_of(walk, value);
    note_address(walk, value);
    if (shape->kind == SHAPE_LEAF || !is_first_visit(walk, value))
        return;
    switch (shape->kind) {
    case SHAPE_VECTOR:
        visit_vector(walk, value);
        break;
    case SHAPE_MEMORY:
        visit_memory(walk, value, shape);
        break;
    case SHAPE_PLAIN_ARRAY:
        visit_plain_array(walk, value);
        break;
    case SHAPE_OPAQUE_ARRAY:
        visit_opaque_array(walk, value, shape);
        break;
    case SHAPE_MODULE:
        vec_push(&walk->modules, value);
        break;
    case SHAPE_METHOD:
        vec_push(&walk->methods, value);
        break;
    case SHAPE_TASK:
        // The result of one that has ended belongs to whatever holds the task.
        if (has_ended(walk, value))
            add_references(walk, value, shape);
        else
            vec_push(&walk->tasks, value);
        break;
    default:
        add_references(walk, value, shape);
    }
}

void heap_walk_enter(struct heap_walk *walk, uint64_t task)
{
    add_references(walk, task, shape_of(walk, task));
}

static uint64_t rotated(uint64_t value, unsigned left)
{
    return value << left | value >> (64 - left);
}

// Objects that were made one after another are nearly in order already.
static void sort_by_page(u64_vec *batch)
{
    enum {
        PAGE_TO_UPPER_HALF = 20,
        FEW = 256
    };
    size_t jumps = 0;
    for (size_t i = 1; i < batch->len; i++)
        jumps += batch->items[i] / CACHE_PAGE - batch->items[i - 1] / CACHE_PAGE > 1;
    if (jumps < FEW || jumps < batch->len / 16)
        return;
    vec_for_each (value, batch)
        *value = rotated(*value, PAGE_TO_UPPER_HALF);
    sort_by_upper_half(batch);
    vec_for_each (value, batch)
        *value = rotated(*value, 64 - PAGE_TO_UPPER_HALF);
}

void heap_walk_run(struct heap_walk *walk)
{
    while ((walk->pending.len || walk->ranges.len) && may_go_on(walk)) {
        while (walk->ranges.len && walk->pending.len < BATCH && !walk->has_stopped) {
            follow_items(walk, &vec_last(&walk->ranges), BATCH);
            walk->ranges.len -= !vec_last(&walk->ranges).count;
        }
        // The newest go first, which keeps the number of pending ones low.
        size_t count = MIN(walk->pending.len, BATCH);
        walk->pending.len -= count;
        walk->batch.len = 0;
        vec_append(&walk->batch, walk->pending.items + walk->pending.len, count);
        sort_by_page(&walk->batch);
        for (size_t i = 0; i < count && may_go_on(walk); i++)
            visit(walk, walk->batch.items[i]);
    }
}
