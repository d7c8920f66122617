// Most tools write their samples in no order. To look each frame up in the stack tree would then
// cost a cache miss, so the samples are split by their outermost frame instead, each part by the
// next frame, and so on. That makes the tree depth-first, as queries want it, with no index.
//
// A sample lists its innermost frame first, so its ids are read backwards, where they lie.
#include "formats/pprof_fields.h"
#include "formats/pprof_reader.h"
#include "os/large_table.h"

enum {
    LOOK_AHEAD = 16,
    FEWEST_SAMPLES = 4096,  // fewer have a tree that fits in the cache
    MOST_SAMPLES = 1 << 24, // each takes 40 bytes here, even one that repeats another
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

struct splitter {
    struct pprof_reader *reader;
    struct placed_sample *placed; // by record
    struct rest *rests, *moved;
    uint32_t *next_frames;  // beside `rests`: locations, or 0 at a stack's end
    uint32_t *cursors;      // by location: how many go there, then where the next goes; else 0
    u32_vec seen;           // the locations that have a cursor, in the file's order
    VEC(struct part) parts; // to do, the last one first
    struct arena packed;    // the ids that the file has one by one
    bool failed;
};

static inline uint32_t take_frame(struct splitter *splitter, struct rest *rest)
{
    const uint8_t *at = rest->end - 1;
    uint64_t id = *at;
    while (at[-1] & 0x80)
        id = id << 7 | (*--at & 0x7f);
    uint32_t size = (uint32_t)(rest->end - at);
    uint32_t location = id_map_find(&splitter->reader->locations, id);
    if (!location || size > LONGEST_VARINT)
        splitter->failed = true;
    rest->size -= size;
    rest->end = at;
    return location;
}

static inline uint32_t add_stack(struct profile *profile, struct stack stack)
{
    vec_push(&profile->stacks, stack);
    return (uint32_t)profile->stacks.len - 1;
}

static void place_alone(struct splitter *splitter, uint32_t stack, struct rest rest)
{
    while (rest.size)
        stack = add_stack(splitter->reader->profile,
                          (struct stack){ stack, take_frame(splitter, &rest) });
    splitter->placed[rest.record] = (struct placed_sample){ stack, .is_alone = true };
}

static void count_next_frames(struct splitter *splitter, struct part part)
{
    struct rest *rests = splitter->rests;
    splitter->seen.len = 0;
    for (uint32_t i = part.first; i < part.end; i++) {
        __builtin_prefetch(rests[i + LOOK_AHEAD].end);
        uint32_t location = rests[i].size ? take_frame(splitter, &rests[i]) : 0;
        splitter->next_frames[i] = location;
        if (!splitter->cursors[location]++)
            vec_push(&splitter->seen, location);
    }
}

// Callees keep the order in which the file first has them, as profile_stack would leave them.
static void split(struct splitter *splitter, uint32_t stack, struct part part)
{
    count_next_frames(splitter, part);
    uint32_t *cursors = splitter->cursors, end = part.end;
    for (size_t i = splitter->seen.len; i--;) {
        uint32_t location = splitter->seen.items[i], first = end - cursors[location];
        vec_push(&splitter->parts, (struct part){ { stack, location }, first, end });
        cursors[location] = (end = first) - part.first;
    }
    if (splitter->seen.len > 1) {
        for (uint32_t i = part.first; i < part.end; i++)
            splitter->moved[cursors[splitter->next_frames[i]]++] = splitter->rests[i];
        memcpy(splitter->rests + part.first, splitter->moved,
               (part.end - part.first) * sizeof *splitter->rests);
    }
    vec_for_each (location, &splitter->seen)
        cursors[*location] = 0;
}

static void place_all(struct splitter *splitter, uint32_t count)
{
    split(splitter, 0, (struct part){ .end = count });
    while (splitter->parts.len && !splitter->failed) {
        struct part part = splitter->parts.items[--splitter->parts.len];
        bool is_alone = part.end - part.first == 1;
        if (!part.stack.location) {
            for (uint32_t i = part.first; i < part.end; i++)
                splitter->placed[splitter->rests[i].record] =
                    (struct placed_sample){ part.stack.parent, is_alone };
        } else if (is_alone) {
            place_alone(splitter, add_stack(splitter->reader->profile, part.stack),
                        splitter->rests[part.first]);
        } else {
            split(splitter, add_stack(splitter->reader->profile, part.stack), part);
        }
    }
}

static struct cursor pack_ids(struct splitter *splitter, struct cursor message)
{
    AUTO_VEC u64_vec ids = { 0 };
    for (struct pb_field field; pb_next(&message, &field);)
        if (field.number == 1)
            splitter->failed |= !pb_read_numbers(&field, &ids);
    AUTO_VEC buffer packed = { 0 };
    buffer_add_byte(&packed, 0);
    vec_for_each (id, &ids)
        pb_add_varint(&packed, *id);
    const uint8_t *copy = arena_copy(&splitter->packed, packed.items, packed.len);
    return (struct cursor){ copy + 1, packed.len - 1, false };
}

static struct rest find_ids(struct splitter *splitter, struct cursor message, uint32_t record)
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
        ids = pack_ids(splitter, message);
    if (ids.left > PROFILE_MAX_DEPTH || (ids.left && ids.at[ids.left - 1] & 0x80))
        splitter->failed = true;
    return (struct rest){ ids.left ? ids.at + ids.left : NULL, (uint32_t)ids.left, record };
}

// Returns how many bytes their ids take.
static size_t find_all_ids(struct splitter *splitter, struct bytes data)
{
    size_t size = 0;
    uint32_t record = 0;
    struct cursor file = cursor_over(data);
    for (struct pb_field field; pb_next(&file, &field);) {
        if (field.number != PPROF_SAMPLE)
            continue;
        splitter->rests[record] = find_ids(splitter, field.body, record);
        size += splitter->rests[record++].size;
    }
    return size;
}

// Whether the first samples share most of their frames with the one before, as those that Auger
// writes do. Reading them one by one then looks few frames up.
static bool are_in_good_order(struct bytes data)
{
    struct cursor file = cursor_over(data), before = { 0 };
    size_t tried = 0, all = 0, shared = 0;
    for (struct pb_field field, first; tried < SAMPLES_TRIED && pb_next(&file, &field);) {
        if (field.number != PPROF_SAMPLE || !pb_next(&field.body, &first))
            continue;
        struct cursor ids = first.body;
        size_t same = 0;
        while (same < MIN(ids.left, before.left) &&
               ids.at[ids.left - 1 - same] == before.at[before.left - 1 - same])
            same++;
        shared += same;
        all += ids.left;
        before = ids;
        tried++;
    }
    return 2 * shared > all;
}

struct placed_sample *reader_place_samples(struct pprof_reader *reader, struct bytes data,
                                           size_t count)
{
    if (count < FEWEST_SAMPLES || count > MOST_SAMPLES || are_in_good_order(data))
        return NULL;
    struct profile *profile = reader->profile;
    struct splitter splitter = {
        .reader = reader,
        .placed = table_alloc(count, sizeof *splitter.placed),
        .rests = table_alloc(count + LOOK_AHEAD, sizeof *splitter.rests),
        .moved = table_alloc(count, sizeof *splitter.moved),
        .next_frames = table_alloc(count, sizeof *splitter.next_frames),
        .cursors = xcalloc(profile->locations.len, sizeof *splitter.cursors),
    };
    // A guess: an id takes two bytes, and half of the frames are shared.
    table_reserve(&profile->stacks, find_all_ids(&splitter, data) / 4);
    if (!splitter.failed)
        place_all(&splitter, (uint32_t)count);
    free(splitter.rests);
    free(splitter.moved);
    free(splitter.next_frames);
    free(splitter.cursors);
    vec_free(&splitter.seen);
    vec_free(&splitter.parts);
    arena_deinit(&splitter.packed);
    if (!splitter.failed)
        return splitter.placed;
    profile->stacks.len = 1;
    free(splitter.placed);
    return NULL;
}
