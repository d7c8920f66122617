#include "arch/thread_state.h"

const uint32_t thread_id_offset = 0xd0, pointer_guard_offset = 0;
const char *const pointer_guard_symbol = "__pointer_chk_guard";

// It has x19 to x30, a gap, and sp.
struct registers jump_buffer_registers(const struct jump_buffer *buffer, uint64_t pointer_guard)
{
    static const uint8_t order[] = { PRESERVED_LIST };
    struct registers registers = { .known = PRESERVED_REGISTERS | ESSENTIAL_REGISTERS };
    for (unsigned i = 0; i < PRESERVED_COUNT; i++)
        registers.value[order[i]] = buffer->words[i];
    registers.value[R_PC] = arch_return_address(buffer->words[PRESERVED_COUNT] ^ pointer_guard);
    registers.value[R_SP] = buffer->words[PRESERVED_COUNT + 2] ^ pointer_guard;
    return registers;
}
