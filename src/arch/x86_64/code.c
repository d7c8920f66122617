#include "arch/x86_64/code.h"

#include <stddef.h>
#include <string.h>
#include <ucontext.h>

#define STARTS_WITH(code, literal) \
    ((code).size >= sizeof(literal) - 1 && memcmp((code).data, literal, sizeof(literal) - 1) == 0)

struct bytes code_at(const struct unwind_tables *tables, uint64_t address)
{
    for (size_t i = 0; i < tables->code_count; i++) {
        const struct section *section = &tables->code[i];
        uint64_t offset = address - section->address;
        if (offset < section->bytes.size)
            return (struct bytes){ section->bytes.data + offset, section->bytes.size - offset };
    }
    return (struct bytes){ 0 };
}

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
static uint64_t relative_target(const struct unwind_tables *tables, uint64_t end)
{
    int32_t distance = 0;
    struct bytes code = code_at(tables, end - sizeof distance);
    if (code.size >= sizeof distance)
        memcpy(&distance, code.data, sizeof distance);
    return end + (uint64_t)distance;
}

static enum call_kind follow_stub(const struct unwind_tables *tables, uint64_t *target)
{
    struct bytes stub = code_at(tables, *target), jump = after_endbr(stub);
    size_t length = STARTS_WITH(jump, "\xff\x25") ? 6 : STARTS_WITH(jump, "\xf2\xff\x25") ? 7 : 0;
    if (!length)
        return stub.size ? CALL_DIRECT : CALL_INDIRECT;
    *target = relative_target(tables, *target + (stub.size - jump.size) + length);
    return CALL_THROUGH_SLOT;
}

enum call_kind code_call_before(const struct unwind_tables *tables, uint64_t address,
                                uint64_t *target)
{
    if (!code_at(tables, address - 1).size)
        return CALL_UNSEEN;
    *target = relative_target(tables, address);
    // A JIT object's calls are not relocated, so their distance reads 0.
    if (STARTS_WITH(code_at(tables, address - 5), "\xe8"))
        return *target == address ? CALL_INDIRECT : follow_stub(tables, target);
    if (STARTS_WITH(code_at(tables, address - 6), "\xff\x15"))
        return CALL_THROUGH_SLOT;
    for (size_t length = 2; length <= 7; length++)
        if (indirect_call_length(code_at(tables, address - length)) == length)
            return CALL_INDIRECT;
    return CALL_NONE;
}

bool code_ends_context(struct bytes code)
{
    // mov %rbx,%rsp; mov (%rsp),%rdi: it loads the link to the next context.
    return STARTS_WITH(after_endbr(code), "\x48\x89\xdc\x48\x8b\x3c\x24");
}

bool code_signal_return_row(struct bytes code, struct unwind_row *row)
{
    static const uint8_t slots[REGISTER_COUNT] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI,
                                                   REG_RDI, REG_RBP, REG_RSP, REG_R8,  REG_R9,
                                                   REG_R10, REG_R11, REG_R12, REG_R13, REG_R14,
                                                   REG_R15, REG_RIP };
    // mov $SYS_rt_sigreturn,%rax; syscall
    if (!STARTS_WITH(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"))
        return false;
    *row = (struct unwind_row){ .cfa = { .kind = RECOVER_IS_REGISTER, .base = R_SP },
                                .is_signal_frame = true };
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        row->registers[i] = (struct recovery){
            .kind = RECOVER_AT_CFA,
            .offset = (int64_t)(offsetof(ucontext_t, uc_mcontext.gregs) + slots[i] * sizeof(greg_t))
        };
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
