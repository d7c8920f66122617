#include "runtimes/julia/methods.h"

#include "base/text.h"
#include "runtimes/julia/names.h"
#include "runtimes/julia/type_text.h"

enum {
    MOST_ARGUMENTS = 128,
    MOST_WRAPPERS = 32,
    LONGEST_SLOT_NAMES = 4096
};

uint64_t julia_instance_of(struct julia_reader *reader, uint64_t code)
{
    // A CodeInstance for a foreign calling convention has an ABIOverride in between.
    for (int steps = 0; code && steps < 3; steps++) {
        const char *kind = julia_type_name(reader, julia_type_of(reader, code));
        if (text_equal(kind, "MethodInstance"))
            return code;
        bool is_code = text_equal(kind, "CodeInstance") || text_equal(kind, "ABIOverride");
        code = is_code ? julia_field(reader, code, "def") : 0;
    }
    return 0;
}

bool julia_method_of(struct julia_reader *reader, uint64_t code, struct julia_method *method)
{
    uint64_t definition = julia_field(reader, julia_instance_of(reader, code), "def"), line;
    if (julia_is(reader, definition, "Module")) {
        *method = (struct julia_method){ JULIA_TOP_LEVEL, "", 0, definition };
        return true;
    }
    if (!julia_field_bits(reader, definition, "line", &line))
        return false;
    *method = (struct julia_method){
        .name = julia_symbol_text(reader, julia_field(reader, definition, "name")),
        .file = julia_symbol_text(reader, julia_field(reader, definition, "file")),
        .line = line <= INT32_MAX ? (uint32_t)line : 0,
        .module = julia_field(reader, definition, "module"),
    };
    return *method->name;
}

uint64_t julia_unwrapped(struct julia_reader *reader, uint64_t type)
{
    for (int i = 0; i < MOST_WRAPPERS && julia_is(reader, type, "UnionAll"); i++)
        type = julia_field(reader, type, "body");
    return type;
}

static bool read_parameters(struct julia_reader *reader, uint64_t type, u64_vec *parameters)
{
    return julia_items(reader, julia_field(reader, julia_unwrapped(reader, type), "parameters"),
                       MOST_ARGUMENTS, parameters);
}

typedef VEC(struct julia_argument) argument_vec;

// The keywords of a call are a NamedTuple, whose parameters are their names and their types.
static void add_given_keywords(struct julia_reader *reader, uint64_t type, argument_vec *arguments)
{
    AUTO_VEC u64_vec halves = { 0 }, types = { 0 };
    if (!read_parameters(reader, type, &halves) || halves.len != 2 ||
        !julia_is(reader, halves.items[0], "Tuple") ||
        !read_parameters(reader, halves.items[1], &types))
        return;
    for (size_t i = 0; i < types.len; i++) {
        uint64_t name = julia_word(reader, halves.items[0] + i * 8);
        vec_push(arguments,
                 (struct julia_argument){ types.items[i], julia_symbol_text(reader, name) });
    }
}

// `names` has the name of each of the method's variables, with a NUL after it.
static void add_declared_keywords(buffer *names, const uint64_t *types, size_t count,
                                  argument_vec *arguments)
{
    const char *name = buffer_text(names), *end = name + names->len;
    for (size_t i = 0; i < count; i++) {
        name = MIN(name + strlen(name) + 1, end);
        vec_push(arguments, (struct julia_argument){ types[i], name });
    }
}

// A method with keywords is three. The types of their arguments are:
//
//     the plain entry    f, arguments...
//     the keyword entry  Core.kwcall, a NamedTuple, f, arguments...
//     the body           itself, each keyword, f, arguments...
bool julia_add_arguments(struct julia_reader *reader, uint64_t code, buffer *out)
{
    uint64_t instance = julia_instance_of(reader, code), keyword_count;
    uint64_t method = julia_field(reader, instance, "def");
    AUTO_VEC u64_vec types = { 0 };
    if (!julia_field_bits(reader, method, "nkw", &keyword_count) ||
        !read_parameters(reader, julia_field(reader, instance, "specTypes"), &types) || !types.len)
        return false;
    bool is_entry = types.len > 2 && text_equal(julia_type_name(reader, types.items[0]), "#kwcall");
    bool is_body = keyword_count && keyword_count < types.len - 1;

    AUTO_VEC argument_vec arguments = { 0 };
    AUTO_VEC buffer names = { 0 };
    for (size_t i = is_body ? keyword_count + 2 : is_entry ? 3 : 1; i < types.len; i++)
        vec_push(&arguments, (struct julia_argument){ .type = types.items[i] });
    if (is_body) {
        julia_add_string(reader, julia_field(reader, method, "slot_syms"), LONGEST_SLOT_NAMES,
                         &names);
        add_declared_keywords(&names, types.items + 1, keyword_count, &arguments);
    } else if (is_entry) {
        add_given_keywords(reader, types.items[1], &arguments);
    }
    return julia_add_argument_types(reader, arguments.items, arguments.len, out);
}

bool julia_add_signature(struct julia_reader *reader, uint64_t code, buffer *out)
{
    struct julia_method method;
    if (!julia_method_of(reader, code, &method))
        return false;
    CLEANUP(arena_deinit) struct arena scratch = { 0 };
    const char *name = julia_written_name(method.name, &scratch);
    size_t before = out->len;
    text_add_printable(out, *name ? name : "closure@");
    if (!*name) {
        text_add_printable(out, path_basename(method.file));
        buffer_printf(out, ":%u", method.line);
    }
    if (text_equal(name, JULIA_TOP_LEVEL) || julia_add_arguments(reader, code, out))
        return true;
    out->len = before;
    return false;
}

bool julia_add_function_name(struct julia_reader *reader, uint64_t function, buffer *out)
{
    const char *name = julia_type_name(reader, julia_type_of(reader, function));
    if (text_equal(name, "DataType") || text_equal(name, "UnionAll"))
        name = julia_type_name(reader, julia_unwrapped(reader, function));
    if (!*name)
        return false;
    CLEANUP(arena_deinit) struct arena scratch = { 0 };
    name = julia_written_name(name, &scratch);
    text_add_printable(out, *name ? name : "closure");
    return true;
}
