#include "formats/protobuf.h"

#include "base/text.h"

bool pb_read_record(struct cursor message, struct pb_record *record)
{
    *record = (struct pb_record){ 0 };
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.number < ARRAY_LEN(record->value)) {
            record->value[field.number] = field.value;
            record->body[field.number] = field.body;
        }
    }
    return !message.bad;
}

void pb_add_number(buffer *out, unsigned field, uint64_t value)
{
    if (!value)
        return;
    pb_add_varint(out, (uint64_t)field << 3 | WIRE_VARINT);
    pb_add_varint(out, value);
}

void pb_add_number_array(buffer *out, const uint64_t *values, size_t count)
{
    for (unsigned i = 0; i < count; i++)
        pb_add_number(out, i + 1, values[i]);
}

void pb_add_bytes(buffer *out, unsigned field, struct bytes bytes)
{
    pb_add_varint(out, (uint64_t)field << 3 | WIRE_BYTES);
    pb_add_varint(out, bytes.size);
    buffer_add(out, bytes.data, bytes.size);
}

void pb_add_text(buffer *out, unsigned field, unsigned original_field, struct bytes text)
{
    if (text_is_utf8(text)) {
        pb_add_bytes(out, field, text);
        return;
    }
    size_t begun = pb_begin(out, field);
    text_add_as_utf8(out, text);
    pb_end(out, begun);
    pb_add_bytes(out, original_field, text);
}

size_t pb_begin(buffer *out, unsigned field)
{
    pb_add_varint(out, (uint64_t)field << 3 | WIRE_BYTES);
    buffer_add_byte(out, 0); // room for a short length
    return out->len;
}

void pb_end(buffer *out, size_t begun)
{
    uint8_t length[LONGEST_VARINT];
    size_t size = (size_t)(pb_encode_varint(length, out->len - begun) - length);
    if (size > 1)
        vec_splice(out, begun - 1, 1, size);
    memcpy(out->items + begun - 1, length, size);
}
