// The DWARF expressions that unwind tables use.
#pragma once

#include "unwind/row.h"

// `initial`, unless NULL, is on the evaluation stack at the start.
bool expression_evaluate(struct bytes expression, const struct registers *frame,
                         struct stack_view *stack, const uint64_t *initial, uint64_t *result);
