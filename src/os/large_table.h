// Memory for a table that may have millions of items, on huge pages where that pays. Any thread
// may call these.
#pragma once

#include "base/vec.h"

// Zeroed, and released by `free`. Pages that stay untouched cost nothing.
void *table_alloc(size_t count, size_t size) __attribute__((returns_nonnull));

// vec_reserve, for a vector that is still short.
#define table_reserve(vec, wanted)                                               \
    do {                                                                         \
        size_t room_ = (wanted);                                                 \
        if (room_ > (vec)->cap) {                                                \
            void *table_ = table_reuse(room_, sizeof *(vec)->items);             \
            if ((vec)->len)                                                      \
                memcpy(table_, (vec)->items, (vec)->len * sizeof *(vec)->items); \
            free((vec)->items);                                                  \
            (vec)->items = table_;                                               \
            (vec)->cap = room_;                                                  \
        }                                                                        \
    } while (0)

// vec_reserve, for a vector that may be long already. Only one that has grown huge gets huge pages.
#define table_grow(vec, wanted)            \
    do {                                   \
        size_t cap_ = (vec)->cap;          \
        vec_reserve(vec, wanted);          \
        if ((vec)->cap != cap_)            \
            table_has_grown((vec)->items); \
    } while (0)
void table_has_grown(void *table);

// Has another core ready the pages of a table that the caller is about to fill from its start.
void table_fault_ahead(void *table, size_t size);

// For tables that are made again and again, where fresh pages cost more than the work. table_retire
// frees any block, but keeps the latest few large ones for table_reuse, which does not zero them.
void *table_reuse(size_t count, size_t size) __attribute__((returns_nonnull));
void table_retire(void *table);
// A round is the few tables that one query takes. During the next `rounds`, each large table that
// table_reuse hands out has another thread prepare a spare of the same size.
void table_prepare_spares(size_t rounds);
