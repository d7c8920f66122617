// Turns a module's addresses into a profile's functions and lines. It owns the modules' readers,
// and lets a language runtime correct each function. Only the profile's thread uses it.
#pragma once

#include "profile/profile.h"
#include "profile/raw_function.h"
#include "symbols/module_reader.h"
#include "symbols/source/sources.h"

struct locator_options {
    struct search_path search; // must outlive the locator
    bool names_only;
    refine_function *refine; // may be NULL
};

typedef VEC(struct line) line_vec;

struct locator;

struct locator *locator_create(struct profile *profile, const struct locator_options *options);
void locator_destroy(struct locator *locator);

// Sets `lines` to at least one, the innermost first. False when the function is `library+offset`.
// A module's problem becomes a warning of the profile. Modules must outlive the locator.
bool locator_lines(struct locator *locator, const struct module *module, uint64_t address,
                   line_vec *lines);

// An address as the runtime that holds it describes it.
struct described_code {
    const char *path, *publisher, *symbol; // as in struct raw_function
    frame_vec frames;                      // at least one
};

void locator_described_lines(struct locator *locator, const struct described_code *code,
                             line_vec *lines);

// Asks the servers for a module's debug file, if it lacks one. After true its addresses have new
// names, and the warnings about the old ones are gone.
bool locator_fetch(struct locator *locator, const struct module *module,
                   struct debuginfod *servers);

// Valid until the locator is asked about another module.
struct module_reader *locator_reader(struct locator *locator, const struct module *module);
// A line row's file, and a linker's symbol, spelled as the profile's functions spell them.
str_id locator_file(struct locator *locator, const struct module *module,
                    const struct line_row *row);
str_id locator_symbol_name(struct locator *locator, const struct module *module,
                           const char *symbol);
// It holds the files that were read for naming, as they were then.
struct source_finder *locator_sources(struct locator *locator);
