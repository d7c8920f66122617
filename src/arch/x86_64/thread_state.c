#include "arch/thread_state.h"

#include <stddef.h>

const uint32_t thread_id_offset = 0x2d0, pointer_guard_offset = 0x30;
const char *const pointer_guard_symbol = NULL;

struct registers jump_buffer_registers(const struct jump_buffer *buffer, uint64_t pointer_guard)
{
    static const uint8_t order[] = { R_BX, R_BP, R_12, R_13, R_14, R_15, R_SP, R_IP };
    struct registers registers = { .known = PRESERVED_REGISTERS | ESSENTIAL_REGISTERS };
    for (unsigned i = 0; i < sizeof order; i++) {
        uint64_t word = buffer->words[i];
        bool is_mangled = order[i] == R_BP || order[i] == R_SP || order[i] == R_IP;
        registers.value[order[i]] = is_mangled ? (word >> 17 | word << 47) ^ pointer_guard : word;
    }
    return registers;
}
