// Decodes machine instructions. Unlike the rest of src/arch, this is chosen at run time, since a
// profile may come from another machine.
#pragma once

#include "arch/code.h"
#include "arch/operation.h"

enum {
    DECODED_TEXT_SIZE = 160
};

struct decoded {
    size_t size; // at least 1
    bool is_branch;
    uint64_t target; // branched or referred to, or 0
};

// A stub of the procedure linkage table.
struct plt_stub {
    uint64_t start, limit;
    uint64_t slot; // where it reads its target from, or 0
};

struct decoder {
    const char *architecture; // as a profile states it
    uint16_t elf_machine;
    const char *native_flag; // has a compiler use all that its machine's CPU can do
    // `code` is not empty. `text` has DECODED_TEXT_SIZE bytes, or is NULL, which is quicker.
    struct decoded (*decode)(struct bytes code, uint64_t address, char *text);
    struct operation (*describe)(struct bytes code, uint64_t address);
    // The stub around `address`. `entry_size` is what the section's header claims, and may be 0.
    struct plt_stub (*plt_stub)(struct section plt, uint64_t entry_size, uint64_t address);
    // The types of dynamic relocation that add the load address, and that call a resolver.
    uint32_t relative_relocation, resolver_relocation;
};

// Both give NULL for an architecture that this build cannot decode.
const struct decoder *decoder_named(const char *architecture);
const struct decoder *decoder_of_elf_machine(uint16_t machine);

// These are in decoders/, and listed in decoder.c.
extern const struct decoder x86_64_decoder, aarch64_decoder;
