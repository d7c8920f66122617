// Recovers the frame pointer of a blocked thread, of which the kernel shows only sp and pc.
//
// A callee that saved the register needs no help. Otherwise the function's own code gives the
// distance from sp. Where that varies, as with alloca, each possible value is tried. One is taken
// only if the stack leads from it to a true root, and the call sites rule out all the others.
#pragma once

#include "unwind/walk.h"

// Carries on a walk that stopped for want of the frame pointer. Leaves any other as it is.
void frame_base_recover(struct walk_target *target, struct stack_view *stack, struct trace *trace);
