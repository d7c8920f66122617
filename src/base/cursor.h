// Bounded reading of outside bytes, little-endian. A read past the end yields 0 and sets `bad`,
// which stays set: check it once per record, and in loops.
#pragma once

#include "base/memory.h"

#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool bad;
};

static inline struct cursor cursor_over(struct bytes bytes)
{
    return (struct cursor){ bytes.data, bytes.size, false };
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->left = 0;
    cursor->bad = true;
}

// Steps over `size` bytes and returns their start, or NULL.
static inline const uint8_t *cursor_skip(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor->at;
    if (size > cursor->left) {
        cursor_fail(cursor);
        return NULL;
    }
    if (size) {
        cursor->at += size;
        cursor->left -= size;
    }
    return start;
}

// Splits off the next `size` bytes as a cursor of their own.
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_skip(cursor, size);
    return (struct cursor){ start, cursor->bad ? 0 : size, cursor->bad };
}

// `size` is at most 8.
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *start = cursor_skip(cursor, size);
    if (start)
        memcpy(&value, start, size);
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 8);
}

// DWARF's ULEB128, which is also protobuf's varint.
static inline __attribute__((always_inline)) uint64_t cursor_uleb(struct cursor *cursor)
{
    const uint8_t *at = cursor->at;
    uint64_t value = 0;
    // Unrolled, each byte gets a branch of its own, which the processor predicts far better.
#pragma GCC unroll 3
    for (size_t i = 0; i < 10; i++) {
        if (i == cursor->left)
            break;
        value |= (uint64_t)(at[i] & 0x7f) << 7 * i;
        if (at[i] < 0x80) {
            cursor->at += i + 1;
            cursor->left -= i + 1;
            return value;
        }
    }
    cursor_fail(cursor);
    return 0;
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    size_t before = cursor->left;
    uint64_t value = cursor_uleb(cursor);
    size_t bits = (before - cursor->left) * 7;
    if (!cursor->bad && bits && bits < 64 && value >> (bits - 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

// A NUL-terminated string; "" when it has no end.
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = 0;
    while (length < cursor->left && cursor->at[length])
        length++;
    const uint8_t *text = cursor_skip(cursor, length + 1);
    return text ? (const char *)text : "";
}
