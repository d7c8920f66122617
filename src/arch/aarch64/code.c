// Recognises AArch64 calls, jumps and linkers' stubs.
#include "arch/code.h"

#include "arch/aarch64/instruction.h"

enum {
    PAGE_OFFSET_MASK = 0xfff // what `adrp` leaves to the next instruction, whatever the page size
};

static uint64_t after_hint(struct code_sections sections, uint64_t address)
{
    return address +
           (is_hint(instruction_word(code_at(sections, address), 0)) ? INSTRUCTION_SIZE : 0);
}

// A stub begins with `adrp x16`. One of the PLT then loads its target. A veneer, for a target that
// is too far for a call, adds the rest of the address.
static enum call_kind follow_stub(struct code_sections sections, uint64_t *target, bool may_be_far)
{
    uint64_t start = after_hint(sections, *target);
    struct instruction page = instruction_at(sections, start);
    struct instruction rest = instruction_at(sections, start + INSTRUCTION_SIZE);
    if (!code_at(sections, *target).size)
        return CALL_INDIRECT;
    if (page.written != REGISTER_BIT(R_VENEER) || rest.base != R_VENEER)
        return CALL_DIRECT;
    if (page.kind != INSTRUCTION_ADDRESS)
        return CALL_INDIRECT;
    *target = page.target + (uint64_t)rest.amount;
    if (rest.kind == INSTRUCTION_LOAD)
        return CALL_THROUGH_SLOT;
    return rest.kind == INSTRUCTION_ADD && may_be_far ? follow_stub(sections, target, false)
                                                      : CALL_INDIRECT;
}

static enum call_kind transfer_before(struct code_sections sections, uint64_t address,
                                      enum instruction_kind kind, uint64_t *target)
{
    if (!code_at(sections, address - 1).size)
        return CALL_UNSEEN;
    struct instruction last = instruction_at(sections, address - INSTRUCTION_SIZE);
    *target = last.target;
    if (last.kind != kind)
        return kind == INSTRUCTION_CALL && instruction_calls(&last) ? CALL_INDIRECT : CALL_NONE;
    // A JIT object's calls are not relocated, so their distance reads 0.
    return last.target == address - INSTRUCTION_SIZE ? CALL_INDIRECT
                                                     : follow_stub(sections, target, true);
}

enum call_kind code_call_before(struct code_sections sections, uint64_t address, uint64_t *target)
{
    return transfer_before(sections, address, INSTRUCTION_CALL, target);
}

enum call_kind code_jump_before(struct code_sections sections, uint64_t address, uint64_t *target)
{
    return transfer_before(sections, address, INSTRUCTION_JUMP, target);
}

bool code_runs_straight_to(struct code_sections sections, uint64_t from, uint64_t to)
{
    enum {
        FARTHEST_BYTES = 2048
    };
    for (; from < to && to - from <= FARTHEST_BYTES; from += INSTRUCTION_SIZE) {
        struct instruction next = instruction_at(sections, from);
        if (!instruction_goes_on(&next))
            return false;
    }
    return from == to;
}

// mov x0, x19; cbnz x0, setcontext; b exit. A compiler could write the same after a call.
bool code_ends_context(struct code_sections sections, uint64_t address)
{
    struct bytes code = code_at(sections, after_hint(sections, address));
    uint64_t target;
    return instruction_word(code, 0) == 0xaa1303e0 &&
           (instruction_word(code, 1) & 0xff00001f) == 0xb5000000 &&
           code_call_before(sections, address, &target) == CALL_NONE;
}

// mov x8, #SYS_exit; svc #0
bool code_ends_thread(struct bytes code)
{
    return instruction_word(code, 0) == 0xd2800ba8 && instruction_word(code, 1) == 0xd4000001;
}

// The halves of an address may lie far apart, so any two that would make it up count.
bool code_may_refer_to(struct section code, uint64_t function)
{
    bool has_page = false, has_offset = false;
    for (size_t i = 0; i < code.bytes.size / INSTRUCTION_SIZE; i++) {
        struct instruction next =
            instruction_of(instruction_word(code.bytes, i), code.address + i * INSTRUCTION_SIZE);
        bool takes_address = next.kind == INSTRUCTION_ADDRESS;
        if ((takes_address || instruction_jumps_to_target(&next)) && next.target == function)
            return true;
        has_page |= takes_address && next.target == (function & ~(uint64_t)PAGE_OFFSET_MASK);
        has_offset |= next.kind == INSTRUCTION_ADD && next.base != R_SP &&
                      next.target == (function & PAGE_OFFSET_MASK);
    }
    return has_page && has_offset;
}
