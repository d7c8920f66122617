// Writes a Julia type as Julia prints it, less the modules. It reads Julia's structures and calls
// none of its code, which could allocate or collect.
#include "heap/julia/types.h"

#include "heap/heap.h"

#include <string.h>

enum {
    SMALL_TAG_LIMIT = 64 << 4,
    SYMBOL_TEXT_OFFSET = 24,
    MOST_DEPTH = 5,
    MOST_PARAMETERS = 64
};

// Word numbers of the fields that are read.
enum field {
    TAG = -1,
    TYPE_NAME = 0,
    TYPE_PARAMETERS = 2,
    NAME_SYMBOL = 0,
    VECTOR_LENGTH = 0,
    VECTOR_ITEMS = 1,
    UNION_FIRST = 0,
    UNION_SECOND = 1,
    UNIONALL_BODY = 1,
    VARIABLE_SYMBOL = 0
};

// Of DataType, whose tag is the same in every version that has small ones.
#define DATATYPE_TAG UINT64_C(0x20)

struct writer {
    const uint64_t *small_types;
    struct julia_name *name;
};

static uint64_t field(uint64_t object, long index)
{
    return ((const uint64_t *)object)[index];
}

static uint64_t type_from_tag(const uint64_t *small_types, uint64_t tag)
{
    tag &= ~UINT64_C(15);
    return tag < SMALL_TAG_LIMIT ? small_types[tag / 8] : tag;
}

// Once a type proves to be one, all that it refers to can be trusted.
static uint64_t checked_type(const uint64_t *small_types, uint64_t tag)
{
    uint64_t type = type_from_tag(small_types, tag);
    bool is_type = type && agent_can_read(type - 8) &&
                   (field(type, TAG) & ~UINT64_C(15)) == DATATYPE_TAG && field(type, TYPE_NAME) &&
                   field(field(type, TYPE_NAME), NAME_SYMBOL);
    return is_type ? type : 0;
}

static const char *symbol_text(uint64_t symbol)
{
    return (const char *)symbol + SYMBOL_TEXT_OFFSET;
}

static const char *bare_name(uint64_t type)
{
    return symbol_text(field(field(type, TYPE_NAME), NAME_SYMBOL));
}

static uint64_t parameter_count(uint64_t type)
{
    return field(type, TYPE_PARAMETERS) ? field(field(type, TYPE_PARAMETERS), VECTOR_LENGTH) : 0;
}

static uint64_t parameter(uint64_t type, uint64_t index)
{
    return field(field(type, TYPE_PARAMETERS), VECTOR_ITEMS + (long)index);
}

static bool is_a(const uint64_t *small_types, uint64_t value, const char *type_name)
{
    return value &&
           strcmp(bare_name(type_from_tag(small_types, field(value, TAG))), type_name) == 0;
}

// 0 for a type that is no Array.
static uint64_t array_dimensions(const uint64_t *small_types, uint64_t type)
{
    bool is_array = strcmp(bare_name(type), "Array") == 0 && parameter_count(type) == 2 &&
                    is_a(small_types, parameter(type, 1), "Int64");
    return is_array ? field(parameter(type, 1), 0) : 0;
}

static bool is_memory(uint64_t type)
{
    return strcmp(bare_name(type), "GenericMemory") == 0 && parameter_count(type) == 3;
}

static void add(struct writer *out, const char *text)
{
    struct julia_name *name = out->name;
    while (*text && name->length < sizeof name->text - 1)
        name->text[name->length++] = *text++;
}

static void add_integer(struct writer *out, int64_t number)
{
    char digits[24] = { 0 }, *first = digits + sizeof digits - 1;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    add(out, number < 0 ? "-" : "");
    add(out, first);
}

static void add_value(struct writer *out, uint64_t value, int depth);

static void add_type(struct writer *out, uint64_t type, int depth)
{
    uint64_t first = 0, count = parameter_count(type);
    uint64_t dimensions = array_dimensions(out->small_types, type);
    if (dimensions == 1 || dimensions == 2) {
        add(out, dimensions == 1 ? "Vector" : "Matrix");
        count = 1;
    } else if (is_memory(type) && is_a(out->small_types, parameter(type, 0), "Symbol")) {
        add(out, strcmp(symbol_text(parameter(type, 0)), "atomic") ? "Memory" : "AtomicMemory");
        first = count = 1;
    } else {
        add(out, bare_name(type));
    }
    for (uint64_t i = 0; i < count && i < MOST_PARAMETERS; i++) {
        add(out, i ? ", " : "{");
        add_value(out, parameter(type, first + i), depth + 1);
    }
    add(out, count ? "}" : "");
}

static void add_union(struct writer *out, uint64_t value, int depth)
{
    add(out, "Union{");
    for (; is_a(out->small_types, value, "Union"); value = field(value, UNION_SECOND)) {
        add_value(out, field(value, UNION_FIRST), depth + 1);
        add(out, ", ");
    }
    add_value(out, value, depth + 1);
    add(out, "}");
}

// A tuple of symbols, as in a NamedTuple's parameters.
static bool add_symbols(struct writer *out, uint64_t value)
{
    uint64_t type = type_from_tag(out->small_types, field(value, TAG));
    uint64_t count = parameter_count(type);
    for (uint64_t i = 0; i < count; i++)
        if (!is_a(out->small_types, parameter(type, i), "DataType") ||
            strcmp(bare_name(parameter(type, i)), "Symbol") != 0)
            return false;
    add(out, "(");
    for (uint64_t i = 0; i < count; i++) {
        add(out, i ? ", :" : ":");
        add(out, symbol_text(field(value, (long)i)));
    }
    add(out, count == 1 ? ",)" : ")");
    return true;
}

static void add_value(struct writer *out, uint64_t value, int depth)
{
    const uint64_t *types = out->small_types;
    while (is_a(types, value, "UnionAll"))
        value = field(value, UNIONALL_BODY);
    if (depth > MOST_DEPTH || out->name->length == sizeof out->name->text - 1)
        value = 0;

    if (is_a(types, value, "DataType")) {
        add_type(out, value, depth);
    } else if (is_a(types, value, "Union")) {
        add_union(out, value, depth);
    } else if (is_a(types, value, "TypeofBottom")) {
        add(out, "Union{}");
    } else if (is_a(types, value, "TypeVar")) {
        add(out, symbol_text(field(value, VARIABLE_SYMBOL)));
    } else if (is_a(types, value, "Int64")) {
        add_integer(out, (int64_t)field(value, 0));
    } else if (is_a(types, value, "Bool")) {
        add(out, *(const uint8_t *)value ? "true" : "false");
    } else if (is_a(types, value, "Nothing")) {
        add(out, "nothing");
    } else if (is_a(types, value, "Symbol")) {
        add(out, ":");
        add(out, symbol_text(value));
    } else if (!is_a(types, value, "Tuple") || !add_symbols(out, value)) {
        add(out, "…");
    }
}

bool julia_name_type(const uint64_t *small_types, uint64_t tag, struct julia_name *name)
{
    uint64_t type = checked_type(small_types, tag);
    if (!type)
        return false;
    name->length = 0;
    add_type(&(struct writer){ small_types, name }, type, 0);
    if (name->length == sizeof name->text - 1) {
        // Cut between characters.
        for (name->length -= strlen("…"); (name->text[name->length] & 0xc0) == 0x80;)
            name->length--;
        add(&(struct writer){ small_types, name }, "…");
    }
    name->text[name->length] = 0;
    return true;
}

bool julia_is_array_header(const uint64_t *small_types, uint64_t tag, uint64_t size)
{
    enum {
        MEMORY_HEADER = 24,
        ARRAY_HEADER = 40 // in 1.10, with a word more for each dimension after the second
    };
    uint64_t type = size >= MEMORY_HEADER && size <= 128 ? checked_type(small_types, tag) : 0;
    if (!type || is_memory(type))
        return type && size == MEMORY_HEADER;
    uint64_t dimensions = array_dimensions(small_types, type);
    return dimensions && size == ARRAY_HEADER + (dimensions > 2 ? dimensions - 2 : 0) * 8;
}
