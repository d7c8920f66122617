// What the namer's files share.
#pragma once

#include "record/namer.h"
#include "symbols/locator.h"

// Where a location came from.
struct place {
    struct module *module; // NULL in unknown code, and for a location that the namer did not make
    bool lacks_symbol;
    bool has_extent; // the next two have been looked up
    uint32_t size;   // of its function's machine code; 0 when unknown
    uint64_t start;
    int64_t unnamed_stacks; // those that end here, while it lacks a symbol
};

struct known_address {
    const struct module *module;
    uint64_t address;
    uint32_t location;
};

// A function with this share of the profile may overdraw a budget.
#define HOT_SHARE 0.02

// Bytes attached so far, before compression.
struct spending {
    size_t own_code, other_code, own_source, other_source;
};

struct namer {
    struct profile *profile;
    struct locator *locator;
    VEC(struct place) places; // by location
    VEC(struct known_address) known;
    struct id_table index; // of `known`
    u32_vec pending;       // locations of code that its JIT has yet to announce
    line_vec lines;

    struct spending spent;
    struct u64_map attached_code, attached_lines;
};

// `weights` holds each location's share of the profile, from 0 to 1.
struct weights {
    double *flat, *cumulative;
};

void namer_attach_machine_code(struct namer *namer, const struct weights *weights);
// Gives the module's attached code the names and lines that it has now.
void namer_refresh_machine_code(struct namer *namer, const struct module *module);
void namer_attach_sources(struct namer *namer, const struct weights *weights);
// A budget for a 10-second recording, scaled to this one's length.
size_t namer_budget(const struct namer *namer, size_t bytes);
