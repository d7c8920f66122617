// Owns the JIT code of every process, for the files that read it. One thread uses a store.
#pragma once

#include "base/strtab.h"
#include "symbols/jit/index.h"
#include "symbols/jit/space.h"

// One announced object or function. Most are never sampled, so an object becomes a module only
// when it is.
struct jit_code {
    struct module *module;
    bool is_sampled;
    bool is_lost;         // its image was gone when it was first sampled
    uint32_t range_count; // in all indexes
    uint64_t heat;        // how often it was sampled, halved as it ages

    uint8_t *image; // NULL once its module has it, or it was dropped for room
    uint64_t image_address, image_size, image_hash; // the address is 0 where a finder gave it
    const char *publisher;

    struct code_list *list;
    struct jit_code *older, *newer;
};

struct code_list {
    struct jit_code *oldest, *newest;
    size_t image_bytes;
};

struct jit_store {
    struct target *target;
    // Each code is in one: by who holds its image, or in `imageless`.
    struct code_list announced, sampled, imageless;
    size_t function_bytes; // of the machine code that came with announcements
    struct strtab strings; // of publishers and findings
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
// Whether to read a sampled object's image again now. After failures it says so ever less often.
bool jit_store_wants_image(const struct jit_store *store, const struct jit_code *code);
// Gives an object the image that was dropped. False when this is not the one.
bool jit_store_restore(struct jit_store *store, struct jit_code *code, struct bytes image);
// Ends an index, and frees the code that was never sampled and is in no other.
void jit_store_release(struct jit_store *store, struct jit_index *index);
