// What the CPU of this machine can do.
#pragma once

// The width of its widest floating-point vectors.
unsigned cpu_vector_bits(void);
