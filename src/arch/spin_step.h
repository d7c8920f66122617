// What spin_loop.c asks of each architecture's instructions.
#pragma once

#include "arch/code.h"

// `{0}` is the end of a way.
struct spin_step {
    uint64_t next, target; // where it may go on to, or 0
    bool pauses;
    bool works; // it stores, calls or enters the kernel
};

struct spin_step spin_step_at(struct code_sections sections, uint64_t address);

extern const size_t pause_size;
// It may take other bytes for one.
bool code_has_pause(struct bytes code);

// Whether the instruction is in a short loop that only reads one word over and over. That is how
// some libraries spin where they know of no pause, as libgomp does on AArch64.
bool code_polls_at(struct code_sections sections, uint64_t address);
