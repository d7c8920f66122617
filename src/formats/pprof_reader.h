// What the parts of the pprof reader share.
//
// pprof_read.c reads pprof's tables, pprof_samples.c its samples, and pprof_extension_read.c
// Auger's own fields. pprof_stacks.c is a quicker way to the stacks of samples in no order.
// After the first problem the helpers here give harmless ids, so a caller need not check each step.
#pragma once

#include "formats/protobuf.h"
#include "profile/profile.h"

// The file's ids to the profile's. Most files count from 1, and some use hashes.
struct id_map {
    u32_vec dense;
    struct u64_map sparse;
    uint32_t of_largest_id; // the one key that a u64_map cannot hold
};

typedef VEC(struct label) label_vec;

struct pprof_reader {
    struct profile *profile;
    const uint8_t *end;  // of the file
    uint64_t version;    // 0 in another tool's file
    const char *problem; // the first fault found, or NULL
    u32_vec strings, samples, label_sets;
    struct id_map mappings, functions, locations;
    // Of the message being read.
    label_vec labels;
    VEC(struct line) lines;
};

// 0 for an unknown id.
static inline uint32_t id_map_find(const struct id_map *map, uint64_t id)
{
    if (id < map->dense.len)
        return map->dense.items[id];
    if (id == UINT64_MAX)
        return map->of_largest_id;
    const uint64_t *found = u64_map_find(&map->sparse, id);
    return found ? (uint32_t)*found : 0;
}

// Returns `condition`, and notes the problem when it is false.
static inline bool reader_expect(struct pprof_reader *reader, bool condition, const char *problem)
{
    if (!condition && !reader->problem)
        reader->problem = problem;
    return condition;
}

static inline void reader_expect_whole(struct pprof_reader *reader, bool whole)
{
    reader_expect(reader, whole, "a message is malformed");
}

static inline str_id reader_string(struct pprof_reader *reader, uint64_t index)
{
    return reader_expect(reader, index < reader->strings.len, "a string index is out of range")
               ? reader->strings.items[index]
               : 0;
}

static inline struct pb_record reader_record(struct pprof_reader *reader, struct cursor message)
{
    struct pb_record record;
    reader_expect_whole(reader, pb_read_record(message, &record));
    return record;
}

// The set of the Label messages with that field number in `message`.
uint32_t reader_label_set(struct pprof_reader *reader, struct cursor message, unsigned number);

// One sample of the file.
union placed_sample {
    struct {
        uint32_t stack : 31;
        uint32_t is_alone : 1; // no other sample of the file has that stack
    };
    // Once it has been read:
    struct {
        uint32_t sample : 31;
        uint32_t is_first : 1; // no earlier one became that sample of the profile
    };
};

typedef VEC(struct stack) stack_vec;

// The stack tree of a file's samples. It is all zeros when there is none.
struct placement {
    stack_vec stacks;
    union placed_sample *samples;
    uint32_t *order; // the samples' places in the file, in the order of sample_order.h
};

// False if the file's `count` samples are better read one by one: they are few, or in good order.
bool samples_need_placing(struct bytes data, size_t count);
// Gives none if a sample looks damaged. `locations` has ids below `location_count`.
struct placement place_samples(struct bytes data, size_t count, const struct id_map *locations,
                               size_t location_count);
void placement_deinit(struct placement *placement);

// Reads the file's `count` samples, and returns where the problem is, or NULL.
const uint8_t *reader_samples(struct pprof_reader *reader, struct bytes data, size_t count,
                              struct placement *placement);

// Reads a top-level field numbered from 1000, once the tables and samples are known.
void reader_extension(struct pprof_reader *reader, const struct pb_field *field);
