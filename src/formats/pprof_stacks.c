// Most tools write their samples in no order. To look each frame up in the stack tree would then
// cost a cache miss, so the samples are split by their outermost frame instead, each part by the
// next frame, and so on. That makes the tree depth-first, as queries want it, with no index.
//
// A sample lists its innermost frame first, so its ids are read backwards, where they lie.
#include "formats/pprof_fields.h"
#include "formats/pprof_reader.h"
#include "os/large_table.h"
#include "os/parallel.h"

enum {
    LOOK_AHEAD = 16,
    FEWEST_SAMPLES = 4096,  // fewer have a tree that fits in the cache
    MOST_SAMPLES = 1 << 24, // each takes 40 bytes here, even one that repeats another
    FEWEST_SAMPLES_FOR_TWO = 50000,
    SAMPLES_TRIED = 256
};

// A sample's frames that are not in the tree yet. The byte before them is always under 0x80, since
// it ends their length.
struct rest {
    const uint8_t *end;
    uint32_t size;
    uint32_t record; // the sample's place in the file
};

// The samples that share the frames down to a stack, which is yet to be added.
struct part {
    struct stack stack;
    uint32_t first, end; // in `rests`
};

// Each thread has one. They share the tables that go by record or beside `rests`.
struct splitter {
    const struct id_map *locations;
    size_t location_count;
    union placed_sample *placed; // by record
    struct rest *rests, *moved;
    uint32_t *next_frames; // beside `rests`: locations, or 0 at a stack's end

    stack_vec stacks; // which have the ids from `first_id` on
    uint32_t first_id;
    uint32_t *cursors;      // by location: how many go there, then where the next goes; else 0
    u32_vec seen;           // the locations that have a cursor, in the file's order
    VEC(struct part) parts; // to do, the last one first
    bool failed;
    char apart[64]; // from the next one's cache lines
};

static inline uint32_t take_frame(struct splitter *splitter, struct rest *rest)
{
    const uint8_t *at = rest->end - 1;
    uint64_t id = *at;
    while (at[-1] & 0x80)
        id = id << 7 | (*--at & 0x7f);
    uint32_t size = (uint32_t)(rest->end - at);
    uint32_t location = id_map_find(splitter->locations, id);
    if (!location || size > LONGEST_VARINT)
        splitter->failed = true;
    rest->size -= size;
    rest->end = at;
    return location;
}

static inline uint32_t add_stack(struct splitter *splitter, struct stack stack)
{
    vec_push(&splitter->stacks, stack);
    return splitter->first_id + (uint32_t)splitter->stacks.len - 1;
}

static void place_alone(struct splitter *splitter, uint32_t stack, struct rest rest)
{
    // Most stacks are added here, so what add_stack does is done in registers.
    vec_reserve(&splitter->stacks, splitter->stacks.len + rest.size);
    struct stack *stacks = splitter->stacks.items;
    uint32_t count = (uint32_t)splitter->stacks.len, first_id = splitter->first_id;
    while (rest.size) {
        stacks[count] = (struct stack){ stack, take_frame(splitter, &rest) };
        stack = first_id + count++;
    }
    splitter->stacks.len = count;
    splitter->placed[rest.record] = (union placed_sample){ .stack = stack, .is_alone = true };
}

// In how many bytes, up to `most`, the two end alike.
static inline uint32_t shared_size(struct rest a, struct rest b, uint32_t most)
{
    uint32_t size = 0;
    for (most = MIN(most, MIN(a.size, b.size)); size < most && *--a.end == *--b.end;)
        size++;
    return size;
}

// Adds callees that all of the part's samples have next, in one pass however many they are.
static uint32_t add_shared_frames(struct splitter *splitter, uint32_t stack, struct part part)
{
    struct rest *rests = splitter->rests, first = rests[part.first];
    uint32_t shared = first.size, taken = 0;
    for (uint32_t i = part.first + 1; i < part.end && shared > 1; i++) {
        __builtin_prefetch(rests[MIN(i + LOOK_AHEAD, part.end - 1)].end);
        shared = shared_size(first, rests[i], shared);
    }
    // An id is the same for all only if the byte before it, which ends another, is shared too.
    while (taken + 1 < shared) {
        uint32_t location = take_frame(splitter, &first);
        if (rests[part.first].size - first.size >= shared)
            break;
        taken = rests[part.first].size - first.size;
        stack = add_stack(splitter, (struct stack){ stack, location });
    }
    for (uint32_t i = part.first; taken && i < part.end; i++)
        rests[i] = (struct rest){ rests[i].end - taken, rests[i].size - taken, rests[i].record };
    return stack;
}

static void count_next_frames(struct splitter *splitter, struct part part)
{
    struct rest *rests = splitter->rests;
    splitter->seen.len = 0;
    for (uint32_t i = part.first; i < part.end; i++) {
        if (i + LOOK_AHEAD < part.end)
            __builtin_prefetch(rests[i + LOOK_AHEAD].end);
        uint32_t location = rests[i].size ? take_frame(splitter, &rests[i]) : 0;
        splitter->next_frames[i] = location;
        if (!splitter->cursors[location]++ && location)
            vec_push(&splitter->seen, location);
    }
    // As in sample_order.h, a stack's own samples follow those of its callees.
    if (splitter->cursors[0])
        vec_push(&splitter->seen, 0);
}

// Callees keep the order in which the file first has them, as profile_stack would leave them.
static void split(struct splitter *splitter, uint32_t stack, struct part part)
{
    stack = add_shared_frames(splitter, stack, part);
    count_next_frames(splitter, part);
    uint32_t *cursors = splitter->cursors, end = part.end;
    for (size_t i = splitter->seen.len; i--;) {
        uint32_t location = splitter->seen.items[i], first = end - cursors[location];
        vec_push(&splitter->parts, (struct part){ { stack, location }, first, end });
        cursors[location] = end = first;
    }
    if (splitter->seen.len > 1) {
        for (uint32_t i = part.first; i < part.end; i++)
            splitter->moved[cursors[splitter->next_frames[i]]++] = splitter->rests[i];
        memcpy(splitter->rests + part.first, splitter->moved + part.first,
               (part.end - part.first) * sizeof *splitter->rests);
    }
    vec_for_each (location, &splitter->seen)
        cursors[*location] = 0;
}

static void take_part(struct splitter *splitter)
{
    struct part part = splitter->parts.items[--splitter->parts.len];
    bool is_alone = part.end - part.first == 1;
    if (!part.stack.location) {
        for (uint32_t i = part.first; i < part.end; i++)
            splitter->placed[splitter->rests[i].record] =
                (union placed_sample){ .stack = part.stack.parent, .is_alone = is_alone };
    } else if (is_alone) {
        place_alone(splitter, add_stack(splitter, part.stack), splitter->rests[part.first]);
    } else {
        split(splitter, add_stack(splitter, part.stack), part);
    }
}

static void *take_all_parts(void *argument)
{
    struct splitter *splitter = argument;
    while (splitter->parts.len && !splitter->failed)
        take_part(splitter);
    return NULL;
}

static void splitter_deinit(struct splitter *splitter)
{
    free(splitter->cursors);
    vec_free(&splitter->seen);
    vec_free(&splitter->parts);
}

// Gives `later` the parts that lie past `middle` for the most part, whose stacks come last.
static void hand_over(struct splitter *splitter, struct splitter *later, uint32_t middle)
{
    *later = (struct splitter){
        .locations = splitter->locations,
        .placed = splitter->placed,
        .rests = splitter->rests,
        .moved = splitter->moved,
        .next_frames = splitter->next_frames,
        .first_id = (uint32_t)splitter->stacks.len,
        .cursors = xcalloc(splitter->location_count, sizeof *later->cursors),
    };
    table_reserve(&later->stacks, splitter->stacks.cap / 2);
    vec_for_each (part, &splitter->parts)
        if (part->first + (part->end - part->first) / 2 >= middle)
            vec_push(&later->parts, *part);
    vec_splice(&splitter->parts, 0, later->parts.len, 0);
}

// Some of the stacks that `later` made, which move `shift` places on in the numbering.
struct move {
    const struct splitter *later;
    struct stack *to;
    size_t first, end;
    uint32_t shift;
};

static void *move_stacks(void *argument)
{
    struct move move = *(struct move *)argument;
    uint32_t first_id = move.later->first_id;
    const struct stack *from = move.later->stacks.items;
    for (size_t i = move.first; i < move.end; i++)
        move.to[i] = (struct stack){ from[i].parent + (from[i].parent >= first_id ? move.shift : 0),
                                     from[i].location };
    return NULL;
}

// Appends the stacks of `later`, whose samples are those from `first` to `end`.
static void take_back(struct splitter *splitter, struct splitter *later, uint32_t first,
                      uint32_t end)
{
    uint32_t shift = (uint32_t)splitter->stacks.len - later->first_id;
    size_t count = later->stacks.len;
    vec_reserve(&splitter->stacks, splitter->stacks.len + count);
    struct stack *to = splitter->stacks.items + splitter->stacks.len;
    struct move halves[] = { { later, to, 0, count / 2, shift },
                             { later, to, count / 2, count, shift } };
    parallel_each(move_stacks, halves, ARRAY_LEN(halves), sizeof *halves);
    splitter->stacks.len += count;
    for (uint32_t i = first; i < end; i++) {
        union placed_sample *placed = &splitter->placed[splitter->rests[i].record];
        placed->stack += placed->stack >= later->first_id ? shift : 0;
    }
    splitter->failed |= later->failed;
    vec_free(&later->stacks);
    splitter_deinit(later);
}

// Once the first part is at most half of the samples, a second thread takes the later ones.
static void place_all(struct splitter *splitter, uint32_t count)
{
    split(splitter, 0, (struct part){ .end = count });
    if (count < FEWEST_SAMPLES_FOR_TWO) {
        take_all_parts(splitter);
        return;
    }
    while (splitter->parts.len && !splitter->failed &&
           vec_last(&splitter->parts).end - vec_last(&splitter->parts).first > count / 2)
        take_part(splitter);
    struct splitter halves[2] = { *splitter };
    hand_over(&halves[0], &halves[1], count / 2);
    uint32_t middle = halves[1].parts.len ? vec_last(&halves[1].parts).first : count;
    parallel_each(take_all_parts, halves, ARRAY_LEN(halves), sizeof *halves);
    *splitter = halves[0];
    take_back(splitter, &halves[1], middle, count);
}

static struct rest rest_of(struct cursor ids, uint32_t record)
{
    return (struct rest){ ids.left ? ids.at + ids.left : NULL, (uint32_t)ids.left, record };
}

static struct cursor pack_ids(struct splitter *splitter, struct cursor message,
                              struct arena *copies)
{
    AUTO_VEC u64_vec ids = { 0 };
    for (struct pb_field field; pb_next(&message, &field);)
        if (field.number == 1)
            splitter->failed |= !pb_read_numbers(&field, &ids);
    AUTO_VEC buffer packed = { 0 };
    buffer_add_byte(&packed, 0);
    vec_for_each (id, &ids)
        pb_add_varint(&packed, *id);
    const uint8_t *copy = arena_copy(copies, packed.items, packed.len);
    return (struct cursor){ copy + 1, packed.len - 1, false };
}

static struct rest find_ids(struct splitter *splitter, struct cursor message, uint32_t record,
                            struct arena *copies)
{
    struct cursor fields = message, ids = { 0 };
    bool is_one_piece = true;
    for (struct pb_field field; pb_next(&fields, &field);) {
        if (field.number != 1)
            continue;
        is_one_piece &= !ids.left && field.type == WIRE_BYTES;
        ids = field.body;
    }
    if (!is_one_piece)
        ids = pack_ids(splitter, message, copies);
    if (ids.left > PROFILE_MAX_DEPTH || (ids.left && ids.at[ids.left - 1] & 0x80))
        splitter->failed = true;
    return rest_of(ids, record);
}

// Returns how many bytes their ids take. Those that the file has one by one are packed in `copies`.
static size_t find_all_ids(struct splitter *splitter, struct bytes data, struct arena *copies)
{
    size_t size = 0;
    uint32_t record = 0;
    struct cursor file = cursor_over(data);
    for (struct pb_field field; pb_next(&file, &field);) {
        if (field.number != PPROF_SAMPLE)
            continue;
        splitter->rests[record] = find_ids(splitter, field.body, record, copies);
        size += splitter->rests[record++].size;
    }
    return size;
}

// Whether the first samples share most of their frames with the one before, as those that Auger
// writes do. Reading them one by one then looks few frames up.
static bool are_in_good_order(struct bytes data)
{
    struct cursor file = cursor_over(data);
    struct rest before = { 0 };
    size_t tried = 0, all = 0, shared = 0;
    for (struct pb_field field, first; tried < SAMPLES_TRIED && pb_next(&file, &field);) {
        if (field.number != PPROF_SAMPLE || !pb_next(&field.body, &first))
            continue;
        struct rest ids = rest_of(first.body, 0);
        shared += shared_size(ids, before, ids.size);
        all += ids.size;
        before = ids;
        tried++;
    }
    return 2 * shared > all;
}

bool samples_need_placing(struct bytes data, size_t count)
{
    return count >= FEWEST_SAMPLES && count <= MOST_SAMPLES && !are_in_good_order(data);
}

void placement_deinit(struct placement *placement)
{
    vec_free(&placement->stacks);
    free(placement->samples);
    free(placement->order);
    *placement = (struct placement){ 0 };
}

struct placement place_samples(struct bytes data, size_t count, const struct id_map *locations,
                               size_t location_count)
{
    AUTO_FREE struct rest *rests = table_reuse(count, sizeof *rests);
    AUTO_FREE struct rest *moved = table_reuse(count, sizeof *moved);
    table_fault_ahead(moved, count * sizeof *moved);
    uint32_t *next_frames = table_reuse(count, sizeof *next_frames);
    CLEANUP(arena_deinit) struct arena copies = { 0 };
    CLEANUP(splitter_deinit)
    struct splitter splitter = {
        .locations = locations,
        .location_count = location_count,
        .placed = table_alloc(count, sizeof *splitter.placed),
        .rests = rests,
        .moved = moved,
        .next_frames = next_frames,
        .cursors = xcalloc(location_count, sizeof *splitter.cursors),
    };
    // A guess: an id takes two bytes, and half of the frames are shared.
    table_reserve(&splitter.stacks, find_all_ids(&splitter, data, &copies) / 4);
    add_stack(&splitter, (struct stack){ 0 });
    if (!splitter.failed)
        place_all(&splitter, (uint32_t)count);
    struct placement placement = { splitter.stacks, splitter.placed, .order = next_frames };
    for (size_t i = 0; i < count; i++)
        placement.order[i] = rests[i].record;
    if (splitter.failed)
        placement_deinit(&placement);
    return placement;
}
