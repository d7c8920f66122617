// A growable array. `{0}` is an empty one. Growth moves the items, so keep indices, not pointers.
// The macros evaluate `vec` more than once.
#pragma once

#include "base/memory.h"

#include <string.h>

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t len, cap; \
    }

typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(int64_t) i64_vec;
typedef VEC(char *) string_vec;

// Returns storage for at least `wanted` items, and updates `*cap`.
void *vec_grow(void *items, size_t *cap, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));

#define vec_reserve(vec, wanted)                                                               \
    do {                                                                                       \
        size_t wanted_ = (wanted);                                                             \
        if (wanted_ > (vec)->cap || !(vec)->items)                                             \
            (vec)->items = vec_grow((vec)->items, &(vec)->cap, wanted_, sizeof *(vec)->items); \
    } while (0)

// The value is computed before the vector grows, so it may refer to the vector's own items.
#define vec_push(vec, ...)                                 \
    do {                                                   \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__); \
        vec_reserve(vec, (vec)->len + 1);                  \
        (vec)->items[(vec)->len++] = pushed_;              \
    } while (0)

#define vec_append(vec, source, count)                                                  \
    do {                                                                                \
        size_t count_ = (count);                                                        \
        vec_reserve(vec, (vec)->len + count_);                                          \
        if (count_)                                                                     \
            memcpy((vec)->items + (vec)->len, (source), count_ * sizeof *(vec)->items); \
        (vec)->len += count_;                                                           \
    } while (0)

// New items are zeroed.
#define vec_resize(vec, length)                                                                  \
    do {                                                                                         \
        size_t length_ = (length);                                                               \
        vec_reserve(vec, length_);                                                               \
        if (length_ > (vec)->len)                                                                \
            memset((vec)->items + (vec)->len, 0, (length_ - (vec)->len) * sizeof *(vec)->items); \
        (vec)->len = length_;                                                                    \
    } while (0)

// Replaces the `count` items from `index` on with `added` uninitialised ones.
#define vec_splice(vec, index, count, added)                                      \
    do {                                                                          \
        size_t index_ = (index), removed_ = (count), added_ = (added);            \
        vec_reserve(vec, (vec)->len - removed_ + added_);                         \
        memmove((vec)->items + index_ + added_, (vec)->items + index_ + removed_, \
                ((vec)->len - index_ - removed_) * sizeof *(vec)->items);         \
        (vec)->len = (vec)->len - removed_ + added_;                              \
    } while (0)

#define vec_sort(vec, compare)                                              \
    do {                                                                    \
        if ((vec)->len > 1)                                                 \
            qsort((vec)->items, (vec)->len, sizeof *(vec)->items, compare); \
    } while (0)

// How many items have a `field` of at most `key`, in a vector sorted by that field.
#define vec_count_up_to(vec, field, key)                \
    ({                                                  \
        size_t low_ = 0, high_ = (vec)->len;            \
        while (low_ < high_) {                          \
            size_t middle_ = low_ + (high_ - low_) / 2; \
            if ((vec)->items[middle_].field <= (key))   \
                low_ = middle_ + 1;                     \
            else                                        \
                high_ = middle_;                        \
        }                                               \
        low_;                                           \
    })

#define vec_last(vec) ((vec)->items[(vec)->len - 1])

#define vec_free(vec)                \
    do {                             \
        free((vec)->items);          \
        (vec)->items = NULL;         \
        (vec)->len = (vec)->cap = 0; \
    } while (0)

// `item` is a pointer to each item in turn. The vector must not grow meanwhile.
#define vec_for_each(item, vec)                                                                    \
    for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->len; \
         item++)

// For a local vector: `AUTO_VEC u32_vec ids = {0};`
#define AUTO_VEC CLEANUP(free_pointee)

// Frees the strings too.
void string_vec_free(string_vec *strings);
