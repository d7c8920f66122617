// Names the methods and functions of a running Julia. Each function that takes `out` appends to it,
// or leaves it as it is and returns false. See type_text.h for the cost and for what is cut.
#pragma once

#include "runtimes/julia/objects.h"

// The MethodInstance of a CodeInstance, or a MethodInstance itself. 0 for any other value.
uint64_t julia_instance_of(struct julia_reader *reader, uint64_t code);

struct julia_method {
    const char *name; // as Julia has it, such as #solve!#12; "top-level scope" for a statement
    const char *file; // may be relative to Base's folder; "" for a statement
    uint32_t line;
    uint64_t module;
};

// These take a CodeInstance or a MethodInstance.
bool julia_method_of(struct julia_reader *reader, uint64_t code, struct julia_method *method);
// "(::Vector{Float32}; tol::Float64)". False for a top-level statement, which has none.
bool julia_add_arguments(struct julia_reader *reader, uint64_t code, buffer *out);
// "solve!(::Vector{Float32})", "closure@script.jl:12(::Int64)" or "top-level scope".
bool julia_add_signature(struct julia_reader *reader, uint64_t code, buffer *out);

// The body of a UnionAll, or the value itself.
uint64_t julia_unwrapped(struct julia_reader *reader, uint64_t type);
// What is called when this value is: "area", the type of a constructor, or "closure".
bool julia_add_function_name(struct julia_reader *reader, uint64_t function, buffer *out);
