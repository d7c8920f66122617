// Endless calls for two unwinders to be compared on.
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

static volatile uint64_t sink;

// Short functions of every shape, so that many moments are in a prologue or an epilogue.
static uint64_t tangle(uint64_t seed, int depth);

__attribute__((noinline)) static uint64_t with_alloca(uint64_t seed, int depth)
{
    volatile char room[seed % 64 + 1];
    room[0] = (char)tangle(seed, depth);
    return (uint64_t)room[0];
}

__attribute__((noinline)) static uint64_t with_registers(uint64_t seed, int depth)
{
    uint64_t a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;
    double g = (double)sink;
    uint64_t result = tangle(seed, depth);
    return (((result ^ a) * b + c) ^ d) * e + f + (uint64_t)(g * (double)result);
}

__attribute__((noinline)) static uint64_t with_large_frame(uint64_t seed, int depth)
{
    volatile char room[3000];
    room[seed % sizeof room] = 0;
    return tangle(seed, depth) + (uint64_t)room[seed % sizeof room];
}

static int compare_bytes(const void *a, const void *b)
{
    return *(const char *)a - *(const char *)b;
}

#undef qsort // so that stacks pass through the C library's own
__attribute__((noinline)) static uint64_t tangle(uint64_t seed, int depth)
{
    static uint64_t (*const volatile shapes[])(uint64_t, int) = { with_alloca, with_registers,
                                                                  with_large_frame, tangle };
    seed = (seed + 1) * 0x9e3779b97f4a7c15;
    seed ^= seed >> 32;
    if (depth)
        return shapes[seed % ARRAYSIZE(shapes)](seed, depth - 1);
    char bytes[8];
    memcpy(bytes, &seed, sizeof bytes);
    qsort(bytes, sizeof bytes, 1, compare_bytes);
    return (uint64_t)bytes[0];
}

__attribute__((noinline)) static int descend(int depth, HANDLE ready)
{
    volatile char room[64];
    if (depth)
        return room[0] = (char)descend(depth - 1, ready), room[0];
    SetEvent(ready);
    for (uint64_t i = 0; i < UINT64_MAX; i++)
        sink = tangle(i, 6);
    return 0;
}
