// Follows GDB's JIT interface: a list, in the process's memory, of ELF objects.
#pragma once

#include "symbols/jit/index.h"
#include "symbols/jit/store.h"

struct gdb_descriptor {
    uint32_t version, action;
    uint64_t relevant_entry, first_entry;
};

struct gdb_list {
    uint64_t address; // of the descriptor
    const char *publisher;
    struct gdb_descriptor last_seen;
    struct u64_map known; // an entry's address to its jit_code
    int64_t walked_ns;
    bool is_retrying;
};

// False when the module has no descriptor.
bool gdb_list_init(struct gdb_list *list, struct jit_store *store, const struct module *module,
                   uint64_t bias);
void gdb_list_copy(struct gdb_list *into, const struct gdb_list *from);
void gdb_list_deinit(struct gdb_list *list);
// Adds the new objects to `index`, as of `since_ns`.
void gdb_list_poll(struct gdb_list *list, struct jit_store *store, struct process_memory memory,
                   struct jit_index *index, int64_t since_ns);
