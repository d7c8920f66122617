// What the fuzz targets share. Each is a libFuzzer entry point; the tests replay their findings.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                  \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                        \
        }                                                                   \
    } while (0)

// The next part of an input made of parts, each after its 16-bit size.
static inline struct bytes next_part(struct cursor *input)
{
    size_t size = cursor_u16(input);
    size = MIN(size, input->left);
    return (struct bytes){ cursor_skip(input, size), size };
}
