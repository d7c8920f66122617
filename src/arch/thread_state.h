// What glibc keeps of a thread, and of a context that setjmp saved, for reading another process.
#pragma once

#include "arch/arch.h"

// From a pthread_t: the kernel's id of the thread, and the key that saved pointers are mixed with.
extern const uint32_t thread_id_offset, pointer_guard_offset;
// The variable of the dynamic loader that holds that key instead, or NULL.
extern const char *const pointer_guard_symbol;

// The part of a jmp_buf that holds registers.
struct jump_buffer {
    uint64_t words[ARCH_JUMP_BUFFER_WORDS];
};

// The registers with which longjmp would go on.
struct registers jump_buffer_registers(const struct jump_buffer *buffer, uint64_t pointer_guard);
