#include "runtimes/julia/type_text.h"

#include "base/text.h"
#include "runtimes/julia/modules.h"
#include "runtimes/julia/reader_internal.h"

#include <inttypes.h>

enum {
    MOST_PARAMETERS = 256,
    MOST_MODULE_NESTING = 8,
    MOST_VARIABLES = 16,
    MOST_REMEMBERED = 1 << 16,
    LONGEST_SPELLED_TUPLE = 3, // a longer one of a single type is an NTuple
};

struct writer {
    struct julia_reader *reader;
    buffer text;
    int most_depth;
    int steps_left; // a damaged type may hold itself
    bool has_failed;
    u64_vec written_variables; // one for each time that a TypeVar was written
    u64_vec nameless_variables;
};

static void add_value(struct writer *out, uint64_t value, int depth);

static void add(struct writer *out, const char *text)
{
    buffer_add_text(&out->text, text);
}

static bool is_spent(struct writer *out)
{
    return out->has_failed || out->text.len > JULIA_LONGEST_TEXT || --out->steps_left < 0;
}

static const char *kind_of(struct writer *out, uint64_t value)
{
    return julia_type_name(out->reader, julia_type_of(out->reader, value));
}

static bool is_integer(struct writer *out, uint64_t value, int64_t wanted)
{
    return julia_is(out->reader, value, "Int64") &&
           (int64_t)julia_word(out->reader, value) == wanted;
}

static size_t count_in(const u64_vec *values, uint64_t wanted)
{
    size_t count = 0;
    vec_for_each (value, values)
        count += *value == wanted;
    return count;
}

static bool is_unbounded(struct writer *out, uint64_t variable)
{
    return text_equal(julia_type_name(out->reader, julia_field(out->reader, variable, "ub")),
                      "Any");
}

static void add_name(struct writer *out, const char *name)
{
    bool is_odd = strchr(name, '#');
    buffer_printf(&out->text, is_odd ? "var\"%s\"" : "%s", name);
    out->has_failed |= !*name;
}

static void add_module(struct writer *out, uint64_t module, int nesting)
{
    uint64_t parent = julia_module_parent(out->reader, module);
    if (parent && nesting < MOST_MODULE_NESTING)
        add_module(out, parent, nesting + 1);
    add_name(out, julia_module_name(out->reader, module));
    add(out, ".");
}

static void add_qualified(struct writer *out, uint64_t type, uint64_t symbol)
{
    uint64_t module = julia_field(out->reader, type, "name.module");
    if (!julia_is_visible(out->reader, module, symbol))
        add_module(out, module, 0);
    add_name(out, julia_symbol_text(out->reader, symbol));
}

// The Symbol of the function whose type this is, or 0. The type of `sin` is called #sin.
static uint64_t function_symbol(struct julia_reader *reader, uint64_t type)
{
    const char *name = julia_type_name(reader, type);
    if (name[0] != '#' || !julia_field(reader, type, "instance"))
        return 0;
    uint64_t symbol = julia_field(reader, type, "name.singletonname");
    symbol = symbol ? symbol : julia_field(reader, type, "name.mt.name");
    const char *own = julia_symbol_text(reader, symbol);
    return text_equal(own, name + 1) && !strchr(own, '#') ? symbol : 0;
}

static void add_parameters(struct writer *out, const uint64_t *parameters, size_t count, int depth)
{
    while (count && count_in(&out->nameless_variables, parameters[count - 1]) &&
           is_unbounded(out, parameters[count - 1]))
        count--;
    if (count && depth >= out->most_depth) {
        add(out, "{…}");
        return;
    }
    for (size_t i = 0; i < count && !is_spent(out); i++) {
        add(out, i ? ", " : "{");
        add_value(out, parameters[i], depth + 1);
    }
    add(out, count ? "}" : "");
}

static void add_tuple(struct writer *out, const u64_vec *items, int depth)
{
    size_t same = 0;
    while (same < items->len && items->items[same] == items->items[0])
        same++;
    if (same == items->len && same > LONGEST_SPELLED_TUPLE && same < MOST_PARAMETERS &&
        depth < out->most_depth) {
        buffer_printf(&out->text, "NTuple{%zu, ", same);
        add_value(out, items->items[0], depth + 1);
        add(out, "}");
        return;
    }
    add(out, items->len ? "Tuple" : "Tuple{}");
    bool takes_anything =
        items->len == 1 && julia_is(out->reader, items->items[0], "TypeofVararg") &&
        !julia_field(out->reader, items->items[0], "N") &&
        text_equal(julia_type_name(out->reader, julia_field(out->reader, items->items[0], "T")),
                   "Any");
    add_parameters(out, items->items, takes_anything ? 0 : items->len, depth);
}

// @NamedTuple{a::Int64}, or the same after another macro's name.
static bool add_named_tuple(struct writer *out, const char *macro, uint64_t type, int depth)
{
    struct julia_reader *reader = out->reader;
    AUTO_VEC u64_vec halves = { 0 }, types = { 0 };
    if (!text_equal(julia_type_name(reader, type), "NamedTuple") ||
        !julia_items(reader, julia_field(reader, type, "parameters"), 2, &halves) ||
        halves.len != 2 || !julia_is(reader, halves.items[0], "Tuple") ||
        !julia_items(reader, julia_field(reader, halves.items[1], "parameters"), MOST_PARAMETERS,
                     &types) ||
        julia_field_count(reader, julia_type_of(reader, halves.items[0])) != types.len)
        return false;
    add(out, macro);
    add(out, depth < out->most_depth || !types.len ? "{" : "{…");
    for (size_t i = 0; i < types.len && depth < out->most_depth && !is_spent(out); i++) {
        add(out, i ? ", " : "");
        add_name(out, julia_symbol_text(reader, julia_word(reader, halves.items[0] + i * 8)));
        if (!text_equal(julia_type_name(reader, types.items[i]), "Any")) {
            add(out, "::");
            add_value(out, types.items[i], depth + 1);
        }
    }
    add(out, "}");
    return true;
}

// The short names that Base exports.
static bool add_alias(struct writer *out, const char *name, const u64_vec *parameters, int depth)
{
    static const struct {
        const char *name, *prefix;
        size_t kept; // of its parameters, before the count of dimensions
    } arrays[] = { { "Array", "", 1 },
                   { "AbstractArray", "Abstract", 1 },
                   { "DenseArray", "Dense", 1 },
                   { "BitArray", "Bit", 0 } };
    const uint64_t *items = parameters->items;
    for (size_t i = 0; i < ARRAY_LEN(arrays); i++) {
        if (!text_equal(name, arrays[i].name) || parameters->len != arrays[i].kept + 1)
            continue;
        bool is_vector = is_integer(out, items[arrays[i].kept], 1);
        if (!is_vector && !is_integer(out, items[arrays[i].kept], 2))
            return false;
        buffer_printf(&out->text, "%s%s", arrays[i].prefix, is_vector ? "Vector" : "Matrix");
        add_parameters(out, items, arrays[i].kept, depth);
        return true;
    }
    if (text_equal(name, "Complex") && parameters->len == 1) {
        const char *part = julia_type_name(out->reader, items[0]);
        if (text_starts_with(part, "Float") && strlen(part) == strlen("Float64")) {
            buffer_printf(&out->text, "ComplexF%s", part + strlen("Float"));
            return true;
        }
    }
    if (text_starts_with(name, "GenericMemory") && parameters->len == 3 &&
        *julia_symbol_text(out->reader, items[0])) {
        add(out, text_equal(julia_symbol_text(out->reader, items[0]), "atomic") ? "Atomic" : "");
        add(out, name + strlen("Generic"));
        add_parameters(out, items + 1, 1, depth);
        return true;
    }
    return text_equal(name, "Pairs") && parameters->len == 4 &&
           add_named_tuple(out, "@Kwargs", items[3], depth);
}

static void add_datatype(struct writer *out, uint64_t type, int depth)
{
    struct julia_reader *reader = out->reader;
    const char *name = julia_type_name(reader, type);
    AUTO_VEC u64_vec parameters = { 0 };
    out->has_failed |=
        !julia_items(reader, julia_field(reader, type, "parameters"), MOST_PARAMETERS, &parameters);
    uint64_t function = function_symbol(reader, type);
    if (function) {
        add(out, "typeof(");
        add_qualified(out, type, function);
        add(out, ")");
    } else if (text_equal(name, "Tuple")) {
        add_tuple(out, &parameters, depth);
    } else if (!add_named_tuple(out, "@NamedTuple", type, depth) &&
               !add_alias(out, name, &parameters, depth)) {
        add_qualified(out, type, julia_field(reader, type, "name.name"));
        add_parameters(out, parameters.items, parameters.len, depth);
    }
}

// Most signatures are made of the same few types, and each read is a system call.
static void add_remembered_datatype(struct writer *out, uint64_t type, int depth)
{
    struct julia_reader *reader = out->reader;
    uint64_t key = hash_mix(type, (uint64_t)(out->most_depth - depth)) >> 1;
    const char *known = u64_map_pointer(&reader->in_main.type_texts, key);
    if (known) {
        add(out, known);
        return;
    }
    size_t start = out->text.len, variables = out->written_variables.len;
    add_datatype(out, type, depth);
    // How a variable reads depends on the types around it.
    if (is_spent(out) || out->written_variables.len != variables || out->nameless_variables.len)
        return;
    const char *text = buffer_text(&out->text) + start;
    if (reader->in_main.type_texts.count < MOST_REMEMBERED &&
        (strtab_find(&reader->strings, text) || julia_may_keep(reader, strlen(text))))
        *u64_map_slot(&reader->in_main.type_texts, key) =
            (uintptr_t)strtab_text(&reader->strings, strtab_add(&reader->strings, text));
}

static void add_union(struct writer *out, uint64_t value, int depth)
{
    AUTO_VEC u64_vec members = { 0 };
    for (; julia_is(out->reader, value, "Union") && !is_spent(out);
         value = julia_field(out->reader, value, "b"))
        vec_push(&members, julia_field(out->reader, value, "a"));
    vec_push(&members, value);
    add(out, "Union");
    add_parameters(out, members.items, members.len, depth);
}

static void add_bound(struct writer *out, uint64_t variable, int depth)
{
    add(out, "<:");
    add_value(out, julia_field(out->reader, variable, "ub"), depth + 1);
}

static void add_variable(struct writer *out, uint64_t variable, int depth)
{
    vec_push(&out->written_variables, variable);
    if (count_in(&out->nameless_variables, variable))
        add_bound(out, variable, depth - 1);
    else
        add_name(out, julia_symbol_text(out->reader, julia_field(out->reader, variable, "name")));
}

// A variable that stands once, as a parameter of the body itself, needs no name: Vector{<:Real}.
static void leave_named_variables(struct writer *out, uint64_t body, u64_vec *variables, int depth)
{
    AUTO_VEC u64_vec parameters = { 0 };
    if (!text_equal(julia_type_name(out->reader, body), "Tuple"))
        julia_items(out->reader, julia_field(out->reader, body, "parameters"), MOST_PARAMETERS,
                    &parameters);
    size_t length = out->text.len, written = out->written_variables.len, named = 0;
    add_value(out, body, depth);
    out->text.len = length;
    vec_for_each (variable, variables) {
        if (count_in(&parameters, *variable) == 1 &&
            count_in(&out->written_variables, *variable) <= 1)
            vec_push(&out->nameless_variables, *variable);
        else
            variables->items[named++] = *variable;
    }
    variables->len = named;
    out->written_variables.len = written;
}

static void add_unionall(struct writer *out, uint64_t value, int depth)
{
    struct julia_reader *reader = out->reader;
    AUTO_VEC u64_vec variables = { 0 };
    uint64_t body = value;
    for (; variables.len < MOST_VARIABLES && julia_is(reader, body, "UnionAll");
         body = julia_field(reader, body, "body"))
        vec_push(&variables, julia_field(reader, body, "var"));
    if (julia_field(reader, body, "name.wrapper") == value) {
        add_qualified(out, body, julia_field(reader, body, "name.name"));
        return;
    }
    size_t nameless = out->nameless_variables.len;
    leave_named_variables(out, body, &variables, depth);
    add_value(out, body, depth);
    size_t count = depth < out->most_depth ? variables.len : 0;
    for (size_t i = 0; i < count && !is_spent(out); i++) {
        add(out, i ? ", " : count > 1 ? " where {" : " where ");
        add_value(out, variables.items[i], depth);
        if (!is_unbounded(out, variables.items[i]))
            add_bound(out, variables.items[i], depth);
        add(out, count > 1 && i + 1 == count ? "}" : "");
    }
    out->nameless_variables.len = nameless;
}

static void add_vararg(struct writer *out, uint64_t value, int depth)
{
    uint64_t parts[] = { julia_field(out->reader, value, "T"),
                         julia_field(out->reader, value, "N") };
    add(out, "Vararg");
    add_parameters(out, parts, !parts[0] ? 0 : !parts[1] ? 1 : 2, depth);
}

static bool add_number(struct writer *out, uint64_t address, const char *type)
{
    const char *digits = type + strcspn(type, "123456789");
    size_t size = text_equal(type, "Bool") ? 1 : strtoul(digits, NULL, 10) / 8;
    uint64_t bits = 0;
    if (!size || size > sizeof bits || !julia_read(out->reader, address, &bits, size))
        return false;
    int spare = (int)(sizeof bits - size) * 8;
    double real;
    memcpy(&real, &bits, sizeof real);
    if (text_equal(type, "Bool"))
        add(out, bits ? "true" : "false");
    else if (text_starts_with(type, "Int"))
        buffer_printf(&out->text, "%" PRId64, (int64_t)(bits << spare) >> spare);
    else if (text_starts_with(type, "UInt"))
        buffer_printf(&out->text, "0x%0*" PRIx64, (int)size * 2, bits);
    else if (text_equal(type, "Float64"))
        buffer_printf(&out->text, real == __builtin_trunc(real) ? "%.1f" : "%.15g", real);
    else
        return false;
    return true;
}

// A value that is a type's parameter, such as the 2 of Val{2}. It may lie inside a tuple.
static void add_bits(struct writer *out, struct julia_place place, int depth)
{
    struct julia_reader *reader = out->reader;
    const char *name = julia_type_name(reader, place.type);
    uint64_t function = function_symbol(reader, place.type);
    uint32_t character;
    if (place.is_boxed) {
        add_value(out, julia_word(reader, place.address), depth);
    } else if (function) {
        add_qualified(out, place.type, function);
    } else if (text_equal(name, "Nothing") || text_equal(name, "Missing")) {
        add(out, name[0] == 'N' ? "nothing" : "missing");
    } else if (text_equal(name, "Char") && julia_read(reader, place.address, &character, 4)) {
        char bytes[5] = { 0 };
        memcpy(bytes, &(uint32_t){ __builtin_bswap32(character) }, 4);
        buffer_printf(&out->text, "'%s'", bytes);
    } else if (!add_number(out, place.address, name)) {
        bool is_tuple = text_equal(name, "Tuple");
        size_t count = julia_field_count(reader, place.type);
        if (!is_tuple && !is_spent(out))
            add_datatype(out, place.type, depth);
        add(out, "(");
        for (size_t i = 0; i < count && !is_spent(out); i++) {
            AUTO_FREE char *number = xasprintf("%zu", i + 1);
            struct julia_place field = place;
            add(out, i ? ", " : "");
            if (julia_descend(reader, &field, number))
                add_bits(out, field, depth);
        }
        add(out, is_tuple && count == 1 ? ",)" : ")");
    }
}

static void add_value(struct writer *out, uint64_t value, int depth)
{
    if (is_spent(out))
        return;
    struct julia_reader *reader = out->reader;
    const char *kind = kind_of(out, value);
    if (!*kind)
        out->has_failed = true;
    else if (text_equal(kind, "DataType"))
        add_remembered_datatype(out, value, depth);
    else if (text_equal(kind, "Union"))
        add_union(out, value, depth);
    else if (text_equal(kind, "UnionAll"))
        add_unionall(out, value, depth);
    else if (text_equal(kind, "TypeofBottom"))
        add(out, "Union{}");
    else if (text_equal(kind, "TypeofVararg"))
        add_vararg(out, value, depth);
    else if (text_equal(kind, "TypeVar"))
        add_variable(out, value, depth);
    else if (text_equal(kind, "Symbol"))
        buffer_printf(&out->text, ":%s", julia_symbol_text(reader, value));
    else if (text_equal(kind, "Module"))
        add(out, julia_module_name(reader, value));
    else
        add_bits(out,
                 (struct julia_place){ .address = value, .type = julia_type_of(reader, value) },
                 depth);
}

static void add_argument(struct writer *out, struct julia_argument argument)
{
    struct julia_reader *reader = out->reader;
    add(out, argument.keyword ? argument.keyword : "");
    add(out, "::");
    if (!julia_is(reader, argument.type, "TypeofVararg") ||
        julia_field(reader, argument.type, "N")) {
        add_value(out, argument.type, 0);
        return;
    }
    uint64_t each = julia_field(reader, argument.type, "T");
    if (each)
        add_value(out, each, 0);
    add(out, each ? "..." : "Any...");
}

static void add_arguments(struct writer *out, const struct julia_argument *arguments, size_t count)
{
    add(out, "(");
    for (size_t i = 0; i < count && !is_spent(out); i++) {
        bool starts_keywords = arguments[i].keyword && (!i || !arguments[i - 1].keyword);
        add(out, starts_keywords ? "; " : i ? ", " : "");
        add_argument(out, arguments[i]);
    }
    add(out, ")");
}

// Writes the one type, or without one the arguments, at the greatest depth that fits.
static bool add_fitted(struct julia_reader *reader, uint64_t type,
                       const struct julia_argument *arguments, size_t count, buffer *text)
{
    struct writer out = { .reader = reader, .most_depth = JULIA_TYPE_DEPTH + 1 };
    bool fits = false;
    julia_review_visible_names(reader);
    while (!fits && !out.has_failed && out.most_depth-- > 0) {
        out.text.len = 0;
        out.steps_left = 4 * JULIA_LONGEST_TEXT;
        if (type)
            add_value(&out, type, 0);
        else
            add_arguments(&out, arguments, count);
        fits = !is_spent(&out);
    }
    if (!fits && !out.has_failed) {
        // Cut between characters.
        size_t end = MIN(out.text.len, JULIA_LONGEST_TEXT);
        while (end && end < out.text.len && (out.text.items[end] & 0xc0) == 0x80)
            end--;
        out.text.len = end;
        add(&out, type ? "…" : "…)");
    }
    if (!out.has_failed)
        text_add_printable(text, buffer_text(&out.text));
    vec_free(&out.text);
    vec_free(&out.written_variables);
    vec_free(&out.nameless_variables);
    return !out.has_failed;
}

bool julia_add_type(struct julia_reader *reader, uint64_t type, buffer *out)
{
    return type && add_fitted(reader, type, NULL, 0, out);
}

bool julia_add_argument_types(struct julia_reader *reader, const struct julia_argument *arguments,
                              size_t count, buffer *out)
{
    return add_fitted(reader, 0, arguments, count, out);
}
