// The instructions of a profiled function: from the code saved in the profile, else from the
// binary on disk when its build id matches. A disassembler owns all that it returns, and serves
// one thread.
#pragma once

#include "arch/decoder.h"
#include "profile/profile.h"
#include "profile/raw_function.h"

struct instruction {
    uint64_t address; // in the same terms as the addresses of the mapping's locations
    struct bytes bytes;
    const char *text; // such as "call 0x401130"; "(bad)" or ".inst 0x…" for what is none
    const char *file; // of the innermost inlined function; "" when unknown
    uint32_t line;
    bool is_branch;          // a jump or a call
    uint64_t target;         // the address that it branches or refers to, or 0
    const char *target_name; // "sin", or "solve!+0x40" inside this function; "" when unknown
};

// One stretch of machine code. A function may have several: Julia compiles a method once for each
// set of argument types, and C compilers split off cold parts.
struct disassembly {
    uint32_t mapping;
    const char *name;
    uint64_t start, limit;
    const struct decoder *decoder;
    VEC(struct instruction) instructions;
    struct arena arena;
};

struct disassembler;

// The folders that --binary and --symbol-path name. Either may be NULL.
string_vec disassembler_folders(const char *binary, const char *symbol_path);
// The profile must outlive it. `symbol_paths` are folders of moved binaries, and are copied.
struct disassembler *disassembler_create(const struct profile *profile,
                                         const char *const *symbol_paths, size_t path_count);
void disassembler_destroy(struct disassembler *disassembler);
// Call it first, with runtimes_refine_function, so that code from disk is named as in the profile.
void disassembler_set_refine(struct disassembler *disassembler, refine_function *refine);

// The stretch that holds a location's address, or NULL with the reason. Locations of one stretch
// get the same pointer, which is valid as long as the disassembler.
const struct disassembly *disassembler_at(struct disassembler *disassembler, uint32_t location,
                                          struct error *error);

// The index of the instruction that holds `address`, or -1. A caller's address lies inside its
// call instruction, so add up costs with this and not by comparing addresses.
ptrdiff_t disassembly_find(const struct disassembly *disassembly, uint64_t address);
