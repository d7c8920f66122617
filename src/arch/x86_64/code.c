// Recognises x86-64 calls, jumps and prologues by their bytes, which is quicker than decoding.
#include "arch/code.h"

#include "arch/frames.h"

#include <string.h>

#define STARTS_WITH(code, literal) \
    ((code).size >= sizeof(literal) - 1 && memcmp((code).data, literal, sizeof(literal) - 1) == 0)

static struct bytes after_endbr(struct bytes code)
{
    return STARTS_WITH(code, "\xf3\x0f\x1e\xfa") ? (struct bytes){ code.data + 4, code.size - 4 }
                                                 : code;
}

// The length of the `call r/m64` at `code`, without its prefixes, or 0.
static size_t indirect_call_length(struct bytes code)
{
    if (code.size < 2 || code.data[0] != 0xff || (code.data[1] >> 3 & 7) != 2)
        return 0;
    unsigned mode = code.data[1] >> 6, base = code.data[1] & 7;
    if (mode == 3)
        return 2;
    size_t length = 2;
    if (base == 4 && code.size > 2) {
        base = code.data[2] & 7;
        length++;
    }
    return length + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

// Where the instruction that ends at `end` points, by the 32-bit distance that is its last part.
static uint64_t relative_target(struct code_sections sections, uint64_t end)
{
    int32_t distance = 0;
    struct bytes code = code_at(sections, end - sizeof distance);
    if (code.size >= sizeof distance)
        memcpy(&distance, code.data, sizeof distance);
    return end + (uint64_t)distance;
}

static enum call_kind follow_stub(struct code_sections sections, uint64_t *target)
{
    struct bytes stub = code_at(sections, *target), jump = after_endbr(stub);
    size_t length = STARTS_WITH(jump, "\xff\x25") ? 6 : STARTS_WITH(jump, "\xf2\xff\x25") ? 7 : 0;
    if (!length)
        return stub.size ? CALL_DIRECT : CALL_INDIRECT;
    *target = relative_target(sections, *target + (stub.size - jump.size) + length);
    return CALL_THROUGH_SLOT;
}

enum call_kind code_call_before(struct code_sections sections, uint64_t address, uint64_t *target)
{
    if (!code_at(sections, address - 1).size)
        return CALL_UNSEEN;
    *target = relative_target(sections, address);
    // A JIT object's calls are not relocated, so their distance reads 0.
    if (STARTS_WITH(code_at(sections, address - 5), "\xe8"))
        return *target == address ? CALL_INDIRECT : follow_stub(sections, target);
    if (STARTS_WITH(code_at(sections, address - 6), "\xff\x15"))
        return CALL_THROUGH_SLOT;
    for (size_t length = 2; length <= 7; length++)
        if (indirect_call_length(code_at(sections, address - length)) == length)
            return CALL_INDIRECT;
    return CALL_NONE;
}

enum call_kind code_jump_before(struct code_sections sections, uint64_t address, uint64_t *target)
{
    *target = relative_target(sections, address);
    return STARTS_WITH(code_at(sections, address - 5), "\xe9") ? follow_stub(sections, target)
                                                               : CALL_NONE;
}

bool code_ends_context(struct code_sections sections, uint64_t address)
{
    // mov %rbx,%rsp; mov (%rsp),%rdi: it loads the link to the next context.
    return STARTS_WITH(after_endbr(code_at(sections, address)), "\x48\x89\xdc\x48\x8b\x3c\x24");
}

bool code_ends_thread(struct bytes code)
{
    // mov %eax,%edi; xor %eax,%eax; mov $SYS_exit,%al; syscall
    return STARTS_WITH(code, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05");
}

bool code_signal_return_row(struct bytes code, struct unwind_row *row)
{
    static const uint8_t order[REGISTER_COUNT] = { SIGNAL_CONTEXT_ORDER };
    // mov $SYS_rt_sigreturn,%rax; syscall
    if (!STARTS_WITH(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"))
        return false;
    *row = (struct unwind_row){ .cfa = { .kind = RECOVER_IS_REGISTER, .base = R_SP },
                                .is_signal_frame = true };
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        row->registers[order[i]] =
            (struct recovery){ .kind = RECOVER_AT_CFA,
                               .offset = SIGNAL_CONTEXT_OFFSET + 8 * (int64_t)i };
    return true;
}

void code_frame_pointer_row(struct bytes code, struct unwind_row *row)
{
    code = after_endbr(code);
    bool before_push =
        STARTS_WITH(code, "\x55\x48\x89\xe5") || STARTS_WITH(code, "\x55\x48\x8b\xec");
    bool before_move = STARTS_WITH(code, "\x48\x89\xe5") || STARTS_WITH(code, "\x48\x8b\xec");
    bool after_pop = STARTS_WITH(code, "\xc3") || STARTS_WITH(code, "\xc2") ||
                     STARTS_WITH(code, "\xc5\xf8\x77\xc3");
    *row = (struct unwind_row){ .cfa = { .kind = RECOVER_IS_REGISTER, .base = R_SP },
                                .cfa_addend = 8 };
    row->registers[R_IP] = (struct recovery){ .kind = RECOVER_AT_CFA, .offset = -8 };
    if (before_push || after_pop)
        return;
    row->cfa_addend = 16;
    if (before_move)
        return;
    row->cfa.base = R_BP;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        if (PRESERVED_REGISTERS >> i & 1)
            row->registers[i].kind = RECOVER_UNDEFINED;
    row->registers[R_BP] = (struct recovery){ .kind = RECOVER_AT_CFA, .offset = -16 };
}

void code_go_frame_row(uint32_t size, struct unwind_row *row)
{
    *row = (struct unwind_row){ .cfa = { .kind = RECOVER_IS_REGISTER, .base = R_SP },
                                .cfa_addend = (int64_t)size + 8 };
    row->registers[R_IP] = (struct recovery){ .kind = RECOVER_AT_CFA, .offset = -8 };
    if (size)
        row->registers[R_BP] = (struct recovery){ .kind = RECOVER_AT_CFA, .offset = -16 };
}

// Compilers' tables hold at each instruction here, so the walk never asks.
bool code_exact_row(struct code_sections sections, uint64_t start, uint64_t limit, uint64_t address,
                    struct unwind_row *row)
{
    return address >= start && address < limit && code_epilogue_row(sections, address, row);
}

bool constant_register(uint64_t number, uint64_t *value)
{
    (void)number;
    *value = 0;
    return false;
}

static bool is_short_jump(uint8_t opcode)
{
    return opcode == 0xeb || opcode >> 4 == 7;
}

// A near jump, or an operand that is relative to the instruction pointer. A call is neither.
static bool precedes_distance(const uint8_t *bytes, size_t at)
{
    return bytes[at - 1] == 0xe9 || (bytes[at - 1] & 0xc7) == 5 ||
           (at > 1 && bytes[at - 2] == 0x0f && bytes[at - 1] >> 4 == 8);
}

// Nothing is decoded, so bytes that only look like a reference count as one.
bool code_may_refer_to(struct section code, uint64_t function)
{
    const uint8_t *bytes = code.bytes.data;
    for (size_t i = 1; i < code.bytes.size; i++) {
        uint64_t distance = function - (code.address + i);
        if (is_short_jump(bytes[i - 1]) && (uint64_t)(int8_t)bytes[i] + 1 == distance)
            return true;
        int32_t operand;
        if (i + sizeof operand > code.bytes.size)
            continue;
        memcpy(&operand, bytes + i, sizeof operand);
        if ((uint64_t)operand + sizeof operand == distance && precedes_distance(bytes, i))
            return true;
        if (function >= ARCH_FIXED_LOAD_ADDRESS && (uint64_t)operand == function)
            return true;
    }
    return false;
}
