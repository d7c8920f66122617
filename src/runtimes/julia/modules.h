// The modules of a running Julia, and their global variables. As in objects.h, failure gives 0.
#pragma once

#include "runtimes/julia/objects.h"

// "Main", "Base" or "Core".
uint64_t julia_top_module(struct julia_reader *reader, const char *name);
const char *julia_module_name(struct julia_reader *reader, uint64_t module);
// 0 for a package, and for Main, Base and Core.
uint64_t julia_module_parent(struct julia_reader *reader, uint64_t module);
// The value of a module's own variable or constant. The first call for a name searches the module,
// at a few reads for each of its names; and so does each call for a name that it lacks.
uint64_t julia_global(struct julia_reader *reader, uint64_t module, const char *name);
// A value that a module's own variable or constant has, or had before it was defined anew.
struct julia_variable {
    uint64_t binding, value;
};
typedef VEC(struct julia_variable) julia_variable_vec;

void julia_list_variables(struct julia_reader *reader, uint64_t module,
                          julia_variable_vec *variables);
// Whether code in Main could write this name of the module without qualifying it, as of the last
// review. That takes one read, unless Main has begun to use another module.
void julia_review_visible_names(struct julia_reader *reader);
bool julia_is_visible(struct julia_reader *reader, uint64_t module, uint64_t symbol);
