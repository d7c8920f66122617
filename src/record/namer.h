// Turns code addresses into a profile's locations: clean names, files, lines, inline chains and
// origins. This is the slow work of a recording, and one thread does all of it.
#pragma once

#include "profile/profile.h"
#include "symbols/module.h"

struct namer;

struct namer *namer_create(struct profile *profile);
void namer_destroy(struct namer *namer);

// `address` is a link-time one, inside the instruction: for a caller, its return address minus 1.
// With no module it is a runtime address in unknown code. Each answer is cached. A module's
// problem becomes one of the profile's warnings when the module is first named.
uint32_t namer_location(struct namer *namer, struct module *module, uint64_t address);
// Does ahead of time what the first address in the module would need. It adds nothing to the
// profile.
void namer_prepare(struct namer *namer, const struct module *module);
// False for a location that shows as `library+offset`.
bool namer_has_symbol(const struct namer *namer, uint32_t location);
// Notes a stack that ends in such a location. It leaves TALLY_UNNAMED again if a name turns up.
void namer_count_unnamed(struct namer *namer, uint32_t location);

// Names the locations whose JIT has announced their code since they were sampled. Returns the
// lowest id that changed, or UINT32_MAX.
uint32_t namer_settle_pending(struct namer *namer);

// Names anew the code of the sampled binaries whose debug files a debuginfod server has. It may
// take minutes, so it is for when sampling is over.
void namer_fetch_debug_files(struct namer *namer);

// Attaches the machine code and, if asked, the source text of the functions sampled so far, within
// a size budget. May be called again as samples arrive.
void namer_attach_code(struct namer *namer, bool with_sources);
