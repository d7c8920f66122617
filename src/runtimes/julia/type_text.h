// Writes the types and methods of a running Julia as Julia prints them.
//
// Parameters nested deeper than JULIA_TYPE_DEPTH become "{…}", and so do shallower ones while the
// text is longer than JULIA_LONGEST_TEXT. Each function appends to `out`, or leaves it as it is and
// returns false. A new type costs tens of reads, so keep their results by address.
#pragma once

#include "runtimes/julia/objects.h"

enum {
    JULIA_TYPE_DEPTH = 4,
    JULIA_LONGEST_TEXT = 200
};

// "Dict{Symbol, Vector{Float32}}"
bool julia_add_type(struct julia_reader *reader, uint64_t type, buffer *out);

// "(::Vector{Float32}; tol::Float64)" from the types of a call's arguments. A keyword has a name,
// and any other argument NULL.
struct julia_argument {
    uint64_t type;
    const char *keyword;
};

bool julia_add_argument_types(struct julia_reader *reader, const struct julia_argument *arguments,
                              size_t count, buffer *out);
