// One piece of code with its symbols: an ELF or PE file, the vDSO, a JIT object or a JIT function.
// Every process that maps a file shares its module.
//
// A module's addresses are link-time ones. For JIT code those are the addresses where it ran.
//
// Opening is quick and reads no debug information. What this header offers never changes
// afterwards, so any thread may use it while another thread names addresses.
#pragma once

#include "base/error.h"
#include "unwind/tables.h"

struct module;

// Maps the file at `fd`, which stays the caller's. `path` is the name that the process knew.
// A damaged file still gives a module, with a problem and whatever could be used.
struct module *module_open_file(int fd, const char *path);
// Copies a whole ELF image, such as the vDSO.
struct module *module_open_image(struct bytes image, const char *name);
// For code whose file is gone, and that could not be read at all. Its addresses are file offsets.
struct module *module_unreadable(const char *path, const char *problem);
// Has its debug files sought under `root` too. Only before any other thread has seen the module.
void module_set_root(struct module *module, const char *root);
// Names the runtime library that loaded it, unless one is named already. `path` must outlive the
// module. Only one thread may call this, but any may be reading.
void module_set_publisher(struct module *module, const char *path);
void module_destroy(struct module *module);

const char *module_path(const struct module *module);
// Why some of its names will be missing, or NULL.
const char *module_problem(const struct module *module);
bool module_is_jit(const struct module *module);
// Distinct for each module of this run, and counts from 1.
uint32_t module_serial(const struct module *module);

// Runtime address minus link-time address, for an executable mapping of the file at `start`.
uint64_t module_load_bias(const struct module *module, uint64_t start, uint64_t file_offset);
const struct unwind_tables *module_unwind_tables(const struct module *module);
// The ELF entry point, or 0.
uint64_t module_entry_point(const struct module *module);
// Looks in the dynamic symbols, and with `also_local` in the full symbol table, which is slower.
bool module_find_symbol(const struct module *module, const char *name, bool also_local,
                        uint64_t *address);
// Calls `visit` for each function of the full symbol table.
void module_list_functions(const struct module *module,
                           void (*visit)(void *context, const char *name, uint64_t address),
                           void *context);

// The GNU build id in hexadecimal, or for code without one "content-" and a hash. May be "".
const char *module_build_id(const struct module *module);

// A JIT may announce code long after it first ran. Until then its addresses belong to a pending
// module. module_settled gives the true module of one of them, or NULL while that is unknown.
bool module_is_pending(const struct module *module);
struct module *module_settled(struct module *pending, uint64_t address);

// Whether it is a JIT object whose symbols and debug information were dropped for room. They come
// back when it is next sampled. Any thread may ask.
bool module_lacks_image(const struct module *module);

// The argument types of the function that starts at `start`, such as "(::Int64)", which only its
// running runtime knows. The first text stays, and lasts as long as the module; NULL before it.
// Any thread may call these.
void module_set_arguments(struct module *module, uint64_t start, const char *text);
const char *module_arguments(const struct module *module, uint64_t start);
