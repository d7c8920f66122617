// The code files of a recording, opened once however many processes map them. The tracker's thread
// adds to it. It owns the modules and their sites, which the builder reads until the end.
#pragma once

#include "capture/target.h"
#include "symbols/module.h"
#include "unwind/site.h"

struct binaries;

struct binaries *binaries_create(struct target *target);
void binaries_destroy(struct binaries *binaries);

// The event that would report a mapping of the process's now. The caller frees it.
struct map_event *map_event_of(struct target *target, uint32_t pid, const struct maps_entry *entry);

// The code behind a mapping; its `owner` is its module. NULL for anonymous memory.
struct unwind_code *binaries_for_map(struct binaries *binaries, const struct map_event *map);
// These are for memory that the above finds no code for, and give NULL when there is none. They
// try the mapping's own file, though it has no name; the file of a mapping nearby; and an image
// that begins at `header` and holds `address`.
struct unwind_code *binaries_for_nameless(struct binaries *binaries, uint32_t pid,
                                          const struct maps_entry *entry);
struct unwind_code *binaries_for_neighbour(struct binaries *binaries, uint32_t pid,
                                           const struct maps_entry *entry);
struct unwind_code *binaries_for_image(struct binaries *binaries, struct process_memory memory,
                                       const struct maps_entry *header, uint64_t address);
// The code of a JIT module, which stays its store's. With NULL, code that nobody has described.
struct unwind_code *binaries_for_jit(struct binaries *binaries, struct module *module);
