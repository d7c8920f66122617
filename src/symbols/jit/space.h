// The JIT code of one process image, from GDB's JIT interface, jitdump files and perf maps.
// One thread uses a space. The modules that it gives belong to the store, and outlive the space.
#pragma once

#include "capture/target.h"
#include "profile/finding.h"
#include "symbols/jit_function.h"
#include "symbols/module.h"

struct jit_store;
struct jit_space;

struct jit_store *jit_store_create(struct target *target);
void jit_store_destroy(struct jit_store *store);
// The next problem not yet returned, such as a damaged object. Its strings are the store's.
bool jit_store_take_finding(struct jit_store *store, struct finding *finding);

// Cheap, and holds no descriptor, until the process shows signs of a JIT.
struct jit_space *jit_space_create(struct jit_store *store, uint32_t pid, int64_t start_ns);
// A forked child's space, which begins with its parent's code.
struct jit_space *jit_space_fork(const struct jit_space *parent, uint32_t pid, int64_t start_ns);
void jit_space_destroy(struct jit_space *space);
// Names a thread through which to read the process's memory, when its first has ended.
void jit_space_read_through(struct jit_space *space, uint32_t tid);

// Call these for each executable mapping of a file. The first returns true for a jitdump file,
// which is not code and needs no module.
bool jit_space_note_path(struct jit_space *space, const char *path);
void jit_space_note_module(struct jit_space *space, const struct module *module, uint64_t bias);

// Reads what was published since the last call, while the process still lives. The recorder calls
// it every few milliseconds for a running process, so with nothing new it costs at most one
// system call for each source.
void jit_space_poll(struct jit_space *space);

// The code that was at `address` at `time_ns` (CLOCK_MONOTONIC), or NULL. Called for each JIT
// frame of each sample, in roughly rising time.
struct module *jit_space_find(struct jit_space *space, uint64_t address, int64_t time_ns);

// For code that the process announces to Auger itself. It is copied, and replaces what was added
// at the same addresses. An object of GDB's interface still wins, since it has unwind tables.
void jit_space_add(struct jit_space *space, const struct jit_function *function, int64_t time_ns);
// Ends the added function that holds `address`.
void jit_space_remove(struct jit_space *space, uint64_t address, int64_t time_ns);

// A runtime may know of code that it has not published. Its finder is asked about each address that
// no source has, and answers through jit_space_add or jit_space_add_object. It is asked again for
// an object that was dropped for room.
typedef void jit_finder(void *context, uint64_t address);
void jit_space_set_finder(struct jit_space *space, jit_finder *finder, void *context);
// Copies an object file such as GDB's interface gives, whose code has always been where it is.
// `publisher` must outlive the store.
void jit_space_add_object(struct jit_space *space, struct bytes image, const char *publisher);

// The stretches of code that have come through GDB's interface, the oldest first.
size_t jit_space_published_count(const struct jit_space *space);
void jit_space_published_range(const struct jit_space *space, size_t index, uint64_t *start,
                               uint64_t *limit);
