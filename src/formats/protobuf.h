// The protobuf wire format, without schemas.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5
};

enum {
    LONGEST_VARINT = 10
};

struct pb_field {
    uint64_t number;
    enum wire_type type;
    uint64_t value;     // 0 for WIRE_BYTES
    struct cursor body; // empty for the other types
};

static inline uint64_t zigzag_encode(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t zigzag_decode(uint64_t value)
{
    return (int64_t)(value >> 1 ^ -(value & 1));
}

// False at the end of the message, and at damage, which sets `message->bad`.
static inline __attribute__((always_inline)) bool pb_next(struct cursor *message,
                                                          struct pb_field *field)
{
    if (!message->left)
        return false;
    uint64_t tag = cursor_uleb(message);
    *field = (struct pb_field){ .number = tag >> 3, .type = tag & 7 };
    if (field->type == WIRE_VARINT)
        field->value = cursor_uleb(message);
    else if (field->type == WIRE_BYTES)
        field->body = cursor_take(message, cursor_uleb(message));
    else if (field->type == WIRE_FIXED64)
        field->value = cursor_u64(message);
    else if (field->type == WIRE_FIXED32)
        field->value = cursor_u32(message);
    else
        cursor_fail(message);
    if (!field->number)
        cursor_fail(message);
    return !message->bad;
}

// A shortcut ahead of pb_next, since writers put fields in the order of their numbers. Takes those
// below `count` that come so and are numbers, into `value` by number. `count` is at most 16.
static inline __attribute__((always_inline)) void pb_take_numbers(struct cursor *message,
                                                                  uint64_t *value, size_t count)
{
#pragma GCC unroll 8
    for (size_t number = 1; number < count; number++) {
        if (message->left && *message->at == (number << 3 | WIRE_VARINT)) {
            cursor_skip(message, 1);
            value[number] = cursor_uleb(message);
        }
    }
}

// Appends one occurrence of a repeated number, packed or not.
static inline bool pb_read_numbers(const struct pb_field *field, u64_vec *numbers)
{
    if (field->type != WIRE_BYTES) {
        vec_push(numbers, field->value);
        return true;
    }
    struct cursor packed = field->body;
    vec_reserve(numbers, numbers->len + packed.left);
    uint64_t *out = numbers->items + numbers->len;
    while (packed.left)
        *out++ = cursor_uleb(&packed);
    numbers->len = (size_t)(out - numbers->items);
    return !packed.bad;
}

// A message's low-numbered fields, by number. The last occurrence counts, and absent ones are 0.
struct pb_record {
    uint64_t value[12];
    struct cursor body[12];
};

bool pb_read_record(struct cursor message, struct pb_record *record);

static inline uint8_t *pb_encode_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline void pb_add_varint(buffer *out, uint64_t value)
{
    vec_reserve(out, out->len + LONGEST_VARINT);
    out->len = (size_t)(pb_encode_varint(out->items + out->len, value) - out->items);
}

// Leaves out a 0, which readers assume.
void pb_add_number(buffer *out, unsigned field, uint64_t value);
void pb_add_bytes(buffer *out, unsigned field, struct bytes bytes);
// proto3 allows only UTF-8 in a string. Other text is escaped, and then follows as it was in the
// field `original_field`.
void pb_add_text(buffer *out, unsigned field, unsigned original_field, struct bytes text);
// What is added between these two becomes the field's content.
size_t pb_begin(buffer *out, unsigned field);
void pb_end(buffer *out, size_t begun);

// Adds the numbers as fields 1, 2 and so on.
void pb_add_number_array(buffer *out, const uint64_t *values, size_t count);
#define pb_add_numbers(out, ...)                               \
    do {                                                       \
        const uint64_t values_[] = { __VA_ARGS__ };            \
        pb_add_number_array(out, values_, ARRAY_LEN(values_)); \
    } while (0)

// Adds a message that has only such numbers.
#define pb_add_record(out, field, ...)        \
    do {                                      \
        size_t begun_ = pb_begin(out, field); \
        pb_add_numbers(out, __VA_ARGS__);     \
        pb_end(out, begun_);                  \
    } while (0)
