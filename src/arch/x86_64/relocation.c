// The relocation types of the x86-64 ABI.
#include "arch/relocation.h"

#include "base/cursor.h"

#include <elf.h>

struct data_relocation relocation_in_data(uint32_t type)
{
    switch (type) {
    case R_X86_64_64:
    case R_X86_64_PC64:
        return (struct data_relocation){ 8, type == R_X86_64_PC64 };
    case R_X86_64_32:
    case R_X86_64_32S:
    case R_X86_64_PC32:
        return (struct data_relocation){ 4, type == R_X86_64_PC32 };
    default:
        return (struct data_relocation){ 0 };
    }
}

uint64_t relocation_linked_address(uint32_t type, struct bytes linked, uint64_t place)
{
    struct cursor in = cursor_over(linked);
    if (type == R_X86_64_64)
        return cursor_u64(&in);
    int32_t distance = (int32_t)cursor_u32(&in);
    bool is_relative = type == R_X86_64_PC32 || type == R_X86_64_PLT32 ||
                       type == R_X86_64_GOTPCREL || type == R_X86_64_GOTPCRELX ||
                       type == R_X86_64_REX_GOTPCRELX;
    return is_relative && distance ? place + 4 + (uint64_t)distance : 0;
}
