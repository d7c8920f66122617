// The ways through one stretch of machine code. Instructions are known by their index in it.
#pragma once

#include "arch/operation.h"
#include "symbols/disassembly.h"

#define FLOW_NONE UINT32_MAX

struct flow {
    const struct disassembly *code;
    uint32_t count;
    struct operation *operations;
    uint32_t *targets;  // of jumps and branches within the stretch; else FLOW_NONE
    bool *fails;        // it calls a function that reports an error, and never returns
    bool *is_doomed;    // every way from it leads to such a call
    bool *fails_bounds; // and the error is an index out of bounds
};

struct flow flow_create(const struct disassembly *code);
void flow_deinit(struct flow *flow);

// Where an instruction may go next: on for way 0, and to its target for way 1. Or FLOW_NONE.
uint32_t flow_next(const struct flow *flow, uint32_t from, int way);

// The shortest way of at least one step: `from`, and all up to but without `to`. It is empty if
// there is none within `longest` instructions.
u32_vec flow_path(const struct flow *flow, uint32_t from, uint32_t to, size_t longest);
