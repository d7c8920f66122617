// What the fuzz target of Julia's reader shares with read_julia, which makes its seeds from a real
// Julia. An input's first part is a `struct julia_roots`. Each other part is an address, and what a
// read that starts there gives, less the zeros at its end.
#pragma once

#include "runtimes/julia/methods.h"
#include "runtimes/julia/modules.h"
#include "runtimes/julia/reader_internal.h"
#include "runtimes/julia/registry.h"
#include "runtimes/julia/type_text.h"

static const char *const julia_root_names[] = { "jl_small_typeof", "jl_main_module",
                                                "jl_base_module", "jl_core_module",
                                                "_ZL13DebugRegistry" };

struct julia_roots {
    uint64_t variables[ARRAY_LEN(julia_root_names)];
    uint64_t value, image;
};

static inline void read_compiled_code(struct julia_reader *reader, const struct julia_roots *roots,
                                      buffer *out)
{
    struct julia_registry registry = { .reader = reader };
    struct compiled_function function;
    uint64_t address;
    if (julia_field_bits(reader, roots->value, "cache.specptr", &address) &&
        registry_function_before(&registry, address, &function)) {
        AUTO_VEC buffer object = { 0 };
        julia_add_signature(reader, function.code, out);
        registry_read_object(&registry, address, &object);
    }
    struct image_functions functions = { 0 };
    if (roots->image && registry_read_image(&registry, roots->image, &functions))
        julia_add_signature(reader, image_code_at(reader, &functions, address), out);
    u64_map_deinit(&functions.indices);
}

// Takes the value for each thing that it might be.
static inline void read_in_every_way(struct process_memory memory, const struct julia_roots *roots,
                                     buffer *out)
{
    struct julia_reader *reader = julia_reader_create(memory);
    for (size_t i = 0; i < ARRAY_LEN(julia_root_names); i++)
        *u64_map_slot(&reader->c_symbols, strtab_add(&reader->strings, julia_root_names[i])) =
            roots->variables[i];
    julia_reader_start(reader);
    julia_add_type(reader, roots->value, out);
    julia_add_signature(reader, roots->value, out);
    julia_add_function_name(reader, roots->value, out);
    julia_add_string(reader, roots->value, 64, out);
    julia_field(reader, roots->value, "1.2");
    AUTO_VEC u64_vec items = { 0 };
    julia_items(reader, roots->value, 64, &items);
    julia_global(reader, roots->value, "x");
    read_compiled_code(reader, roots, out);
    julia_reader_destroy(reader);
}
