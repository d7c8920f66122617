// The rows that Linux and the calling conventions fix.
#include "arch/frames.h"

#include "arch/aarch64/instruction.h"

#include <sys/prctl.h>

static const struct recovery in_link_register = { .kind = RECOVER_IS_REGISTER, .base = R_LR };

static struct recovery at_cfa(int64_t offset)
{
    return (struct recovery){ .kind = RECOVER_AT_CFA, .offset = offset };
}

static struct unwind_row row_from(uint8_t base, int64_t addend)
{
    return (struct unwind_row){ .cfa = { .kind = RECOVER_IS_REGISTER, .base = base },
                                .cfa_addend = addend };
}

bool code_signal_return_row(struct bytes code, struct unwind_row *row)
{
    enum {
        SIGINFO_SIZE = 128 // which lies below the context
    };
    // mov x8, #SYS_rt_sigreturn; svc #0
    if (instruction_word(code, 0) != 0xd2801168 || instruction_word(code, 1) != 0xd4000001)
        return false;
    *row = row_from(R_SP, 0);
    row->is_signal_frame = true;
    for (int64_t i = 0; i < REGISTER_COUNT; i++)
        row->registers[i] = at_cfa(SIGINFO_SIZE + SIGNAL_CONTEXT_OFFSET + WORD_SIZE * i);
    return true;
}

// Whether the frame pointer is the caller's: about to be set, or restored for a return.
static bool is_outside_frame(struct bytes code)
{
    for (size_t i = 0; i < code.size / INSTRUCTION_SIZE; i++) {
        struct instruction next = instruction_of(instruction_word(code, i), 0);
        if (next.kind == INSTRUCTION_RETURN || instruction_sets_frame_pointer(&next))
            return true;
        if (next.kind >= INSTRUCTION_CALL ||
            next.written & (REGISTER_BIT(R_FP) | REGISTER_BIT(R_LR)))
            break;
    }
    return false;
}

void code_frame_pointer_row(struct bytes code, struct unwind_row *row)
{
    enum {
        LONGEST_PROLOGUE = 12 * INSTRUCTION_SIZE
    };
    code.size = MIN(code.size, LONGEST_PROLOGUE);
    bool is_outside = is_outside_frame(code);
    *row = is_outside ? row_from(R_SP, 0) : row_from(R_FP, 2 * (int64_t)WORD_SIZE);
    for (size_t i = 0; i < R_FP; i++)
        if (PRESERVED_REGISTERS >> i & 1)
            row->registers[i].kind = RECOVER_UNDEFINED;
    row->registers[R_PC] = is_outside ? in_link_register : at_cfa(-WORD_SIZE);
    if (!is_outside)
        row->registers[R_FP] = at_cfa(-2 * (int64_t)WORD_SIZE);
}

// Go keeps the return address at the bottom of a frame, and the frame pointer below that.
void code_go_frame_row(uint32_t size, struct unwind_row *row)
{
    *row = row_from(R_SP, size);
    row->registers[R_PC] = size ? at_cfa(-(int64_t)size) : in_link_register;
    if (size)
        row->registers[R_FP].kind = RECOVER_UNDEFINED;
}

// The size of a frame that holds SVE vectors depends on VG, their length in words. A thread is
// taken to have the system's default, as this one has.
bool constant_register(uint64_t number, uint64_t *value)
{
    enum {
        VECTOR_GRANULES = 46
    };
    static _Thread_local int length;
    if (number != VECTOR_GRANULES)
        return false;
    length = length ?: prctl(PR_SVE_GET_VL, 0, 0, 0, 0);
    *value = (uint64_t)(length & PR_SVE_VL_LEN_MASK) / WORD_SIZE;
    return length > 0;
}
