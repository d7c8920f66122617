#include "runtimes/julia/shapes.h"

#include "base/text.h"
#include "runtimes/julia/modules.h"
#include "runtimes/julia/reader_internal.h"

enum {
    MOST_NESTING = 16,
    MOST_REFERENCES = 4096
};

static const struct shape leaf = { .kind = SHAPE_LEAF };

// A user's type may have any name, so only those of Core are known by theirs. "" for the rest.
static const char *core_name(struct julia_reader *reader, uint64_t type)
{
    uint64_t module = julia_field(reader, type, "name.module");
    return text_equal(julia_module_name(reader, module), "Core") ? julia_type_name(reader, type)
                                                                 : "";
}

// Through these, all of Julia's own code is reachable, and hardly any of a program's data.
static bool is_closed(const char *name)
{
    static const char *const names[] = { "Binding",      "BindingPartition", "CodeInstance",
                                         "DataType",     "GlobalRef",        "Method",
                                         "MethodCache",  "MethodInstance",   "MethodTable",
                                         "TypeMapEntry", "TypeName",         "TypeVar",
                                         "Union",        "UnionAll",         "WeakRef" };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (text_equal(name, names[i]))
            return true;
    return false;
}

// The fields that lead from an entry of a table of methods to those methods.
static void add_way_to_methods(struct julia_reader *reader, uint64_t entry, struct shape *shape)
{
    static const char *const fields[] = { "next", "func" };
    struct julia_place place;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (julia_locate(reader, entry, fields[i], &place))
            vec_push(&shape->references,
                     (struct reference){ (uint32_t)(place.address - entry), false });
}

static bool is_string(struct julia_reader *reader, uint64_t type)
{
    return text_equal(julia_type_name(reader, type), "String") && *core_name(reader, type);
}

static void add_references(struct julia_reader *reader, uint64_t type, uint32_t start, int depth,
                           struct shape *shape)
{
    const struct known_type *known = depth < MOST_NESTING ? julia_known_layout(reader, type) : NULL;
    for (size_t i = 0; known && i < known->field_count && shape->references.len < MOST_REFERENCES;
         i++) {
        const struct known_field *field = &known->fields[i];
        if (field->is_boxed)
            vec_push(&shape->references,
                     (struct reference){ start + field->offset, is_string(reader, field->type) });
        else if (field->size >= sizeof(uint64_t))
            add_references(reader, field->type, start + field->offset, depth + 1, shape);
    }
}

// False for an array that cannot be read, whose shape must then not be kept.
static bool describe_items(struct julia_reader *reader, uint64_t array, struct shape *shape)
{
    struct julia_array items;
    if (!julia_array_of(reader, array, &items))
        return false;
    shape->item_size = items.first.size;
    if (items.first.is_boxed)
        vec_push(&shape->references, (struct reference){ 0, is_string(reader, items.first.type) });
    else
        add_references(reader, items.first.type, 0, 0, shape);
    return true;
}

static bool describe(struct julia_reader *reader, uint64_t value, uint64_t type,
                     struct shape *shape)
{
    const char *name = core_name(reader, type);
    bool is_array = text_equal(name, "Array");
    if (is_array || text_equal(name, "GenericMemory")) {
        if (!describe_items(reader, value, shape))
            return false;
        shape->kind = !is_array                         ? SHAPE_MEMORY
                      : julia_field_count(reader, type) ? SHAPE_PLAIN_ARRAY
                                                        : SHAPE_OPAQUE_ARRAY;
        if (shape->kind != SHAPE_PLAIN_ARRAY || !shape->references.len)
            return true;
        shape->references.len = 0;
    }
    if (!is_closed(name))
        add_references(reader, type, 0, 0, shape);
    else if (text_equal(name, "TypeMapEntry"))
        add_way_to_methods(reader, value, shape);
    shape->kind = text_equal(name, "SimpleVector") ? SHAPE_VECTOR
                  : text_equal(name, "Module")     ? SHAPE_MODULE
                  : text_equal(name, "Method")     ? SHAPE_METHOD
                  : text_equal(name, "Task")       ? SHAPE_TASK
                  : shape->references.len          ? SHAPE_STRUCT
                                                   : SHAPE_LEAF;
    return true;
}

const struct shape *shapes_of(struct shapes *shapes, uint64_t value, uint64_t tag)
{
    const struct shape *known = u64_map_pointer(&shapes->by_tag, tag);
    // What is no type is not kept, so the reader's bound on types bounds these too.
    uint64_t type = known ? 0 : julia_type_of(shapes->reader, value);
    if (!type)
        return known ? known : &leaf;
    struct shape shape = { 0 };
    if (!describe(shapes->reader, value, type, &shape))
        return &leaf;
    known = xmemdup(&shape, sizeof shape);
    *u64_map_slot(&shapes->by_tag, tag) = (uintptr_t)known;
    return known;
}

void shapes_deinit(struct shapes *shapes)
{
    uint64_t tag, pointer;
    for (size_t at = 0; u64_map_next(&shapes->by_tag, &at, &tag, &pointer);) {
        struct shape *shape = (struct shape *)(uintptr_t)pointer;
        vec_free(&shape->references);
        free(shape);
    }
    u64_map_deinit(&shapes->by_tag);
}
