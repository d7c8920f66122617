// Names the type of a Julia object by its tag, which may be garbage. `small_types` is Julia's table
// of the types whose tag is an index.
#pragma once

#include "base/memory.h"

struct julia_name {
    char text[200];
    size_t length;
};

// False when the tag is no type's.
bool julia_name_type(const uint64_t *small_types, uint64_t tag, struct julia_name *name);
// Whether an object of this type and size is the bare header of an array whose data lies apart.
bool julia_is_array_header(const uint64_t *small_types, uint64_t tag, uint64_t size);
