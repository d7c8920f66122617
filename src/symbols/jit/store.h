// Owns the JIT code of every process, for the files that read it. One thread uses a store.
#pragma once

#include "base/strtab.h"
#include "symbols/jit/space.h"

// One announced object or function. Most are never sampled, so an object becomes a module only
// when it is.
struct jit_code {
    struct module *module;
    bool is_sampled;

    uint8_t *image; // NULL once dropped for room; then it is read again from the process
    uint64_t image_address, image_size, image_hash;
    const char *publisher;
};

struct jit_store {
    struct target *target;
    struct arena arena;
    VEC(struct jit_code *) code;
    size_t oldest_image;                // in `code`
    size_t image_bytes, function_bytes; // held for code that has not been sampled
    struct strtab strings;              // of publishers and findings
    VEC(struct finding) findings;
    size_t findings_taken;
    struct u64_map descriptors; // a module's serial to its GDB descriptor's address, or 0
};

// Copies the text, to last as long as the store. NULL becomes "".
const char *jit_store_intern(struct jit_store *store, const char *text);
// Keeps the first few distinct findings.
void jit_store_report(struct jit_store *store, struct finding finding);
// These take over `image` and `module`.
struct jit_code *jit_store_add_object(struct jit_store *store, uint8_t *image, uint64_t size,
                                      uint64_t address, const char *publisher);
struct jit_code *jit_store_add_module(struct jit_store *store, struct module *module);
struct jit_code *jit_store_add_function(struct jit_store *store,
                                        const struct jit_function *function);
// The module of code that process `pid` was seen running.
struct module *jit_store_sampled(struct jit_store *store, struct jit_code *code, uint32_t pid);
