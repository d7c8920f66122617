#include "arch/system_call.h"

#include "arch/aarch64/instruction.h"

enum {
    R_CALL_NUMBER = 8,
    LOOK_BACK = 16 // instructions
};

// The registers keep no sign of it.
bool is_at_system_call(const struct registers *registers, struct code_sections sections,
                       uint64_t address)
{
    (void)registers;
    return instruction_at(sections, address - INSTRUCTION_SIZE).kind == INSTRUCTION_SYSTEM_CALL;
}

static long number_before(struct bytes code, size_t call)
{
    for (size_t back = 1; back <= MIN(call, LOOK_BACK); back++) {
        struct instruction last = instruction_of(instruction_word(code, call - back), 0);
        if (last.written >> R_CALL_NUMBER & 1 || !instruction_goes_on(&last))
            return last.kind == INSTRUCTION_CONSTANT ? MAX(last.amount, -1) : -1;
    }
    return -1;
}

void code_find_system_calls(struct section code, system_call_site_vec *sites)
{
    for (size_t i = 0; i < code.bytes.size / INSTRUCTION_SIZE; i++)
        if (instruction_word(code.bytes, i) == 0xd4000001) // svc #0
            vec_push(sites, (struct system_call_site){ code.address + (i + 1) * INSTRUCTION_SIZE,
                                                       number_before(code.bytes, i) });
}
