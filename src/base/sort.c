#include "base/sort.h"

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS
};

void sort_by_upper_half(u64_vec *items)
{
    uint64_t used_bits = 0;
    vec_for_each (item, items)
        used_bits |= *item;
    AUTO_VEC u64_vec sorted = { 0 };
    for (unsigned shift = 32; shift < 64 && used_bits >> shift; shift += DIGIT_BITS) {
        size_t starts[DIGITS + 1] = { 0 };
        vec_for_each (item, items)
            starts[(*item >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        vec_reserve(&sorted, items->len);
        sorted.len = items->len;
        vec_for_each (item, items)
            sorted.items[starts[(*item >> shift) % DIGITS]++] = *item;
        u64_vec unsorted = *items;
        *items = sorted;
        sorted = unsorted;
    }
}
