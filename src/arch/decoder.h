// Decodes one machine instruction.
#pragma once

#include "base/memory.h"

enum {
    DECODED_TEXT_SIZE = 160
};

struct decoded {
    size_t size; // at least 1
    bool is_branch;
    uint64_t target; // branched or referred to, or 0
};

// `code` is not empty. `text` may be NULL, which is quicker.
struct decoded decode_instruction(struct bytes code, uint64_t address, char *text);
