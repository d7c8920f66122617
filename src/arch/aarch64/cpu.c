#include "arch/cpu.h"

#include <sys/prctl.h>

// Every CPU has NEON's 128 bits. SVE's width is the one that a new program starts with.
unsigned cpu_vector_bits(void)
{
    int sve = prctl(PR_SVE_GET_VL, 0, 0, 0, 0);
    return sve < 0 ? 128 : 8 * (unsigned)(sve & PR_SVE_VL_LEN_MASK);
}
