// The code files of a recording, opened once however many processes map them. The tracker's thread
// adds to it. It owns the modules and their sites, which the builder reads until the end.
#pragma once

#include "capture/target.h"
#include "symbols/module.h"
#include "unwind/site.h"

struct binaries;

struct binaries *binaries_create(struct target *target);
void binaries_destroy(struct binaries *binaries);

// The code behind a mapping; its `owner` is its module. NULL for anonymous memory.
struct unwind_code *binaries_for_map(struct binaries *binaries, const struct map_event *map);
// The code of a JIT module, which stays its store's. With NULL, code that nobody has described.
struct unwind_code *binaries_for_jit(struct binaries *binaries, struct module *module);
