// Fields, text and arrays, by what reader.c knows of their types.
#include "base/text.h"
#include "runtimes/julia/reader_internal.h"

// An Array of a Julia that has no Memory. Its type lists no fields.
struct opaque_array {
    uint64_t data, length;
    uint16_t other_flags : 12, has_boxed_items : 1;
    uint16_t item_size;
};

const char *julia_type_name(struct julia_reader *reader, uint64_t type)
{
    const struct known_type *known = julia_known_type(reader, type);
    return known ? known->name : "";
}

bool julia_is(struct julia_reader *reader, uint64_t value, const char *type_name)
{
    return text_equal(julia_type_name(reader, julia_type_of(reader, value)), type_name);
}

static const struct known_field *find_field(const struct known_type *type, const char *name,
                                            size_t length)
{
    if (*name >= '1' && *name <= '9') {
        size_t number = strtoul(name, NULL, 10);
        return number <= type->field_count ? &type->fields[number - 1] : NULL;
    }
    for (size_t i = 0; i < type->field_count; i++)
        if (strncmp(type->fields[i].name, name, length) == 0 && !type->fields[i].name[length])
            return &type->fields[i];
    return NULL;
}

bool julia_descend(struct julia_reader *reader, struct julia_place *place, const char *path)
{
    while (*path) {
        uint64_t holder = place->is_boxed ? julia_word(reader, place->address) : place->address;
        const struct known_type *type = julia_known_layout(
            reader, place->is_boxed ? julia_type_of(reader, holder) : place->type);
        size_t length = strcspn(path, ".");
        const struct known_field *field = type ? find_field(type, path, length) : NULL;
        if (!field)
            return false;
        *place = (struct julia_place){ holder + field->offset, field->size, field->is_boxed,
                                       field->type };
        path += length + (path[length] == '.');
    }
    return true;
}

bool julia_locate(struct julia_reader *reader, uint64_t value, const char *path,
                  struct julia_place *place)
{
    *place = (struct julia_place){ .address = value, .type = julia_type_of(reader, value) };
    return place->type && julia_descend(reader, place, path);
}

uint64_t julia_field(struct julia_reader *reader, uint64_t value, const char *path)
{
    struct julia_place place;
    bool is_boxed = julia_locate(reader, value, path, &place) && place.is_boxed;
    return is_boxed ? julia_word(reader, place.address) : 0;
}

bool julia_field_bits(struct julia_reader *reader, uint64_t value, const char *path, uint64_t *bits)
{
    struct julia_place place;
    *bits = 0;
    return julia_locate(reader, value, path, &place) && place.size <= sizeof *bits &&
           julia_read(reader, place.address, bits, place.size);
}

size_t julia_field_count(struct julia_reader *reader, uint64_t type)
{
    const struct known_type *known = julia_known_layout(reader, type);
    return known ? known->field_count : 0;
}

const char *julia_field_name(struct julia_reader *reader, uint64_t type, size_t index)
{
    const struct known_type *known = julia_known_layout(reader, type);
    return known && index < known->field_count ? known->fields[index].name : "";
}

const char *julia_symbol_text(struct julia_reader *reader, uint64_t symbol)
{
    const char *known = symbol % 8 ? NULL : u64_map_pointer(&reader->symbols, symbol);
    if (known)
        return known;
    return julia_is(reader, symbol, "Symbol") ? julia_unchecked_symbol(reader, symbol) : "";
}

bool julia_add_string(struct julia_reader *reader, uint64_t string, size_t most, buffer *out)
{
    uint64_t length;
    if (!julia_is(reader, string, "String") || !julia_read(reader, string, &length, sizeof length))
        return false;
    length = MIN(length, most);
    vec_reserve(out, out->len + length);
    if (!julia_read(reader, string + sizeof length, out->items + out->len, length))
        return false;
    out->len += length;
    return true;
}

// The second of a Memory's parameters is the type of its items, and the first of an Array's.
static uint64_t type_parameter(struct julia_reader *reader, uint64_t type, uint64_t index)
{
    uint64_t parameters = julia_field(reader, type, "parameters");
    return julia_word(reader, parameters) > index ? julia_word(reader, parameters + 8 + index * 8)
                                                  : 0;
}

static bool read_memory_object(struct julia_reader *reader, uint64_t memory,
                               struct julia_array *array)
{
    const struct known_type *type = julia_known_layout(reader, julia_type_of(reader, memory));
    // Its layout is that of an item, so it has no place for these.
    struct {
        uint64_t length, data;
    } header;
    if (!type || !julia_read(reader, memory, &header, sizeof header))
        return false;
    array->first = (struct julia_place){ .size = type->size,
                                         .is_boxed = type->has_boxed_items,
                                         .type = type_parameter(reader, type->address, 1) };
    array->length = header.length;
    array->first.address = header.data;
    return true;
}

static bool read_array_over_memory(struct julia_reader *reader, uint64_t value,
                                   struct julia_array *array)
{
    struct julia_place size;
    uint64_t start, length = 1, extents[8];
    if (!read_memory_object(reader, julia_field(reader, value, "ref.mem"), array) ||
        !julia_field_bits(reader, value, "ref.ptr_or_offset", &start) ||
        !julia_locate(reader, value, "size", &size) || size.size > sizeof extents ||
        !julia_read(reader, size.address, extents, size.size))
        return false;
    for (size_t i = 0; i < size.size / sizeof *extents; i++)
        length *= extents[i];
    // Where the items are unions, or have no size, it is an index.
    bool is_index = start <= array->length;
    array->first.address = is_index ? array->first.address + start * array->first.size : start;
    array->length = MIN(array->length, length);
    return true;
}

static bool read_array(struct julia_reader *reader, uint64_t value, struct julia_array *array)
{
    uint64_t type = julia_type_of(reader, value);
    const char *name = julia_type_name(reader, type);
    if (text_equal(name, "SimpleVector")) {
        array->first = (struct julia_place){ .address = value + 8, .size = 8, .is_boxed = true };
        return julia_read(reader, value, &array->length, sizeof array->length);
    }
    if (text_equal(name, "GenericMemory"))
        return read_memory_object(reader, value, array);
    if (!text_equal(name, "Array"))
        return false;
    if (julia_field_count(reader, type))
        return read_array_over_memory(reader, value, array);
    struct opaque_array header;
    if (!julia_read(reader, value, &header, sizeof header))
        return false;
    array->length = header.length;
    array->first = (struct julia_place){ header.data, header.item_size, header.has_boxed_items,
                                         type_parameter(reader, type, 0) };
    return true;
}

bool julia_array_of(struct julia_reader *reader, uint64_t value, struct julia_array *array)
{
    if (read_array(reader, value, array) && (!array->first.is_boxed || array->first.size == 8))
        return true;
    *array = (struct julia_array){ 0 };
    return false;
}

struct julia_place julia_item_place(const struct julia_array *array, uint64_t index)
{
    if (index >= array->length)
        return (struct julia_place){ 0 };
    struct julia_place place = array->first;
    place.address += index * place.size;
    return place;
}

uint64_t julia_item(struct julia_reader *reader, const struct julia_array *array, uint64_t index)
{
    struct julia_place place = julia_item_place(array, index);
    return place.is_boxed ? julia_word(reader, place.address) : 0;
}

bool julia_items(struct julia_reader *reader, uint64_t value, size_t most, u64_vec *items)
{
    struct julia_array array;
    if (!julia_array_of(reader, value, &array) || !array.first.is_boxed)
        return false;
    size_t count = MIN(array.length, most);
    vec_reserve(items, items->len + count);
    if (!julia_read(reader, array.first.address, items->items + items->len, count * 8))
        return false;
    items->len += count;
    return true;
}
