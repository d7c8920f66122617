// Where the objects of each type keep their references, in the form that a walk of the heap needs.
#pragma once

#include "base/hash.h"
#include "runtimes/julia/objects.h"

enum shape_kind {
    SHAPE_LEAF, // also the runtime's records of types and code, which are not entered
    SHAPE_STRUCT,
    SHAPE_VECTOR,       // a SimpleVector
    SHAPE_MEMORY,       // from 1.11
    SHAPE_PLAIN_ARRAY,  // from 1.11: an Array over a Memory whose items hold no reference
    SHAPE_OPAQUE_ARRAY, // until then: any Array
    SHAPE_MODULE,
    SHAPE_METHOD,
    SHAPE_TASK,
};

struct reference {
    uint32_t offset;
    bool is_leaf; // its declared type says so, and the object need not be read
};

struct shape {
    enum shape_kind kind;
    // Of a struct or task; or of one item of an array, if that is stored in place.
    VEC(struct reference) references;
    uint32_t item_size; // of a Memory
};

// `{0}` with a reader is an empty set.
struct shapes {
    struct julia_reader *reader;
    struct u64_map by_tag;
};

// `tag` is the word before the value, less the collector's bits. The shape lasts as long as the
// set.
const struct shape *shapes_of(struct shapes *shapes, uint64_t value, uint64_t tag);
void shapes_deinit(struct shapes *shapes);
