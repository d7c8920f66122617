// Does to a module all that a recording would.
#pragma once

#include "fuzz.h"

#include "record/namer.h"
#include "unwind/site.h"

static inline void name_module(struct module *module, uint64_t address)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    profile_add_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
    struct namer *namer = namer_create(profile);
    struct arena arena = { 0 };
    struct unwind_code code = { .tables = module_unwind_tables(module), .arena = &arena };
    for (uint64_t step = 0; step < 6; step++) {
        uint32_t location = namer_location(namer, module, address + step * step * 7);
        REQUIRE(profile->locations.items[location].line_count > 0);
        profile_values(profile,
                       profile_sample(profile, profile_stack(profile, 0, location), 0))[0]++;
        site_at(&code, address + step * step * 7, step % 2);
    }
    namer_attach_code(namer, false);
    namer_destroy(namer);
    unwind_code_deinit(&code);
    arena_deinit(&arena);
}
