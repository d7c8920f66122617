// What it takes to install a patch of arch/entry_patch.h.
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct entry_patch;

// A loaded file, as dl_iterate_phdr describes it.
struct segments {
    uint64_t bias;
    const Elf64_Phdr *parts;
    size_t count;
};

// The address of room for `count` stubs, within a jump of the file's code. 0 on failure.
uint64_t agent_find_stub_room(struct segments file, size_t count);
// `memory` is a descriptor of /proc/self/mem, or negative. The stubs follow one another.
bool agent_write_stubs(int memory, const struct entry_patch *patches, size_t count);
bool agent_write_code(int memory, uint64_t address, const uint8_t *bytes, size_t size);
