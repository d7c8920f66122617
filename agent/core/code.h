// What it takes to install a patch of arch/entry_patch.h.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Writable memory for stubs, within a jump of the file that is loaded at `start`. NULL on failure.
uint8_t *agent_map_near(uint64_t start, size_t size);
// `memory` is a descriptor of /proc/self/mem, or negative.
bool agent_write_code(int memory, uint64_t address, const uint8_t *bytes, size_t size);
