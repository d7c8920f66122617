// Which method a piece of Julia's machine code is, by the tables that Julia keeps for its own
// backtraces. They hold all compiled code and nothing else, so a look-up does not follow the heap.
#pragma once

#include "base/hash.h"
#include "runtimes/julia/objects.h"

// `{0}` with a reader is a new one. Its tables are found when they first have an entry.
struct julia_registry {
    struct julia_reader *reader;
    uint64_t address;
    uint64_t functions, objects; // the headers of two trees
};

// False if this Julia has no registry that can be found. Its tables may still be empty.
bool registry_exists(struct julia_registry *registry);

struct compiled_function {
    uint64_t start, size;
    uint64_t code; // a CodeInstance, or on older Julias a MethodInstance
};

// The function of the JIT that starts at `address` or last before it. It may end before `address`.
bool registry_function_before(struct julia_registry *registry, uint64_t address,
                              struct compiled_function *found);

// The object file in which the JIT made the code at `address`, with the address of that code's
// section filled in, as GDB's interface would give it.
bool registry_read_object(struct julia_registry *registry, uint64_t address, buffer *object);

// The functions of a system image or package image. `{0}` is an empty table.
struct image_functions {
    struct u64_map indices; // a function's address to its index in `codes`
    uint64_t codes;         // an array in the process
};

// `base` is where the image's first byte is loaded.
bool registry_read_image(struct julia_registry *registry, uint64_t base,
                         struct image_functions *functions);
// As compiled_function.code, for the function that starts at `address`; or 0.
uint64_t image_code_at(struct julia_reader *reader, const struct image_functions *functions,
                       uint64_t address);
