// Recovers the return address of a blocked thread's innermost function, where that is in a link
// register. The kernel shows only sp and pc, and a leaf such as `syscall` saves nothing.
//
//     | return address | --> follows `call lock`, which names the leaf's caller
//     | lock's frame   |
//     +----------------+ sp   in `lock`, each call that leads to the leaf is tried as the link
//
// One is taken only if the walk from it reads that same word as its next return address. A caller
// that was itself called through a pointer has no such name, and its stack stays truncated.
#pragma once

#include "unwind/walk.h"

// Carries on a walk that stopped for want of the link register. Leaves any other as it is.
void lost_link_recover(struct walk_target *target, struct stack_view *stack, struct trace *trace);
