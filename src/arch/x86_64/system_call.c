#include "arch/system_call.h"

#include <string.h>

enum {
    SYSCALL_SIZE = 2,
    LOOK_BACK = 24,
    NUMBERS = 1024
};

// The instruction leaves its return address in rcx. A call that is to restart is wound back.
bool is_at_system_call(const struct registers *registers, struct code_sections sections,
                       uint64_t address)
{
    (void)sections;
    (void)address;
    uint64_t ahead = registers->value[R_CX] - registers->value[R_IP];
    return register_is_known(registers, R_CX) && (ahead == 0 || ahead == SYSCALL_SIZE);
}

void registers_mark_system_call(struct registers *registers)
{
    registers->value[R_CX] = registers->value[R_IP];
    registers->known |= REGISTER_BIT(R_CX);
}

// From the nearest `mov $number, %eax` or `xor %eax, %eax`.
static long number_before(const uint8_t *start, const uint8_t *call)
{
    for (ptrdiff_t back = 2; back <= MIN(LOOK_BACK, call - start); back++) {
        const uint8_t *at = call - back;
        uint32_t number;
        memcpy(&number, at + (back >= 5), sizeof number);
        if (at[0] == 0x31 && at[1] == 0xc0)
            return 0;
        if (at[0] == 0xb8 && back >= 5 && number < NUMBERS)
            return number;
    }
    return -1;
}

// `ret`, or a comparison of rax with the lowest error.
static bool takes_result(const uint8_t *after)
{
    return after[0] == 0xc3 || (after[0] == 0x48 && after[1] == 0x3d);
}

void code_find_system_calls(struct section code, system_call_site_vec *sites)
{
    const uint8_t *start = code.bytes.data;
    size_t limit = code.bytes.size - MIN(code.bytes.size, 2);
    for (size_t offset = 0; offset < limit;) {
        const uint8_t *call = memmem(start + offset, limit - offset, "\x0f\x05", SYSCALL_SIZE);
        if (!call)
            return;
        offset = (size_t)(call - start) + SYSCALL_SIZE;
        long number = number_before(start, call);
        if (number >= 0 || takes_result(start + offset))
            vec_push(sites, (struct system_call_site){ code.address + offset, number });
    }
}
