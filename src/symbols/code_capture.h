// Gathers what `disasm` needs of one function: its bytes, its lines and the names that it uses. It
// runs on the thread that owns the locator.
#pragma once

#include "symbols/locator.h"

// Its strings are the locator's profile's. Its bytes belong to the module.
struct captured_code {
    uint64_t address;
    struct bytes bytes;
    VEC(struct code_line) lines;
    VEC(struct code_target) targets;
};

// Fills in only the address and bytes. False when the extent or the bytes are not known.
bool code_find(struct locator *locator, const struct module *module, uint64_t address,
               struct captured_code *code);
// Then adds the lines and targets.
void code_describe(struct locator *locator, const struct module *module,
                   struct captured_code *code);
// Points into `code`. The caller sets its mapping and function.
struct code code_view(const struct captured_code *code);
void captured_code_deinit(struct captured_code *code);

// The mapping of all of a module's code, at its link-time addresses.
struct mapping module_mapping(const struct module *module, struct profile *profile);
