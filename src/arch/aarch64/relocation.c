// The relocation types of the AArch64 ABI.
#include "arch/relocation.h"

#include "base/cursor.h"

#include <elf.h>

struct data_relocation relocation_in_data(uint32_t type)
{
    switch (type) {
    case R_AARCH64_ABS64:
    case R_AARCH64_PREL64:
        return (struct data_relocation){ 8, type == R_AARCH64_PREL64 };
    case R_AARCH64_ABS32:
    case R_AARCH64_PREL32:
        return (struct data_relocation){ 4, type == R_AARCH64_PREL32 };
    default:
        return (struct data_relocation){ 0 };
    }
}

// A far function is called through a stub of the JIT's linker, which so gets that function's name.
uint64_t relocation_linked_address(uint32_t type, struct bytes linked, uint64_t place)
{
    struct cursor in = cursor_over(linked);
    if (type == R_AARCH64_ABS64)
        return cursor_u64(&in);
    // The low 26 bits count instructions.
    int32_t distance = (int32_t)(cursor_u32(&in) << 6) >> 4;
    bool is_branch = type == R_AARCH64_CALL26 || type == R_AARCH64_JUMP26;
    return is_branch && distance ? place + (uint64_t)distance : 0;
}
