#include "base/vec.h"

void *vec_grow(void *items, size_t *cap, size_t wanted, size_t item_size)
{
    size_t grown = *cap + *cap / 2 + 8;
    *cap = MAX(grown, wanted);
    return xrealloc(items, *cap, item_size);
}

void string_vec_free(string_vec *strings)
{
    vec_for_each (string, strings)
        free(*string);
    vec_free(strings);
}
