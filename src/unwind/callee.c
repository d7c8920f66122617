#include "unwind/callee.h"

enum callee_match match_callee(struct walk_target *target, const struct site *caller,
                               uint64_t return_address, const struct site *callee, uint64_t pc)
{
    enum {
        LONGEST_FUNCTION = 256 * 1024
    };
    uint64_t called = 0;
    enum call_kind kind = caller->is_return ? code_call_before(tables_code(caller->code->tables),
                                                               caller->address + 1, &called)
                                            : CALL_UNSEEN;
    called += return_address - (caller->address + 1);
    if (kind != CALL_DIRECT &&
        (kind != CALL_THROUGH_SLOT ||
         target->read(target, called, &called, sizeof called) != sizeof called))
        return CALLEE_POSSIBLE;
    if (!callee->function_start &&
        code_runs_straight_to(tables_code(callee->code->tables), callee->address - (pc - called),
                              callee->address))
        return CALLEE_CERTAIN;
    if (!callee->function_start)
        return pc - called < LONGEST_FUNCTION ? CALLEE_POSSIBLE : CALLEE_IMPOSSIBLE;
    return pc - called == callee->address - callee->function_start ? CALLEE_CERTAIN
                                                                   : CALLEE_IMPOSSIBLE;
}
