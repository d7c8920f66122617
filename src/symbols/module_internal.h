// A module's insides, for src/symbols alone.
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "capture/target.h"
#include "symbols/elf/elf_file.h"
#include "symbols/jit_function.h"
#include "symbols/module.h"

#include <pthread.h>

#define JIT_MODULE_PATH "[jit]"
#define JIT_OBJECT_GONE "it was gone before it could be read"

enum module_kind {
    MODULE_FILE,
    MODULE_JIT_OBJECT,
    MODULE_JIT_FUNCTION,
    MODULE_JIT_PENDING, // stands for code whose announcement is still in the JIT's write buffer
};

struct module {
    enum module_kind kind;
    uint32_t serial;
    char *path, *problem, *build_id;
    bool is_gone; // the problem is that its file could not be had
    char *root;   // or NULL
    const char *_Atomic publisher;
    uint64_t start, limit, file_offset; // of all its code

    struct elf_file elf;
    struct pe_file *pe; // or NULL. With it, `elf` has only the file, a header and the DWARF
    struct jit_function function;
    struct unwind_tables tables;
    VEC(struct section) code;
    VEC(struct loaded_range) loaded;
    buffer copied_frames; // unwind tables that are compressed in the file, or a JIT object's
    buffer storage;       // what `function` and a JIT object's `code` point into
    buffer late_code;     // of a function that was announced without any

    // The changing parts.
    pthread_mutex_t lock;
    buffer image;             // a JIT object's file, as announced. Its `elf` has only a header
    struct u64_map settled;   // what a pending module's addresses turned out to be
    struct u64_map arguments; // a function's start to its text
};

struct module *module_create(enum module_kind kind, const char *path);
// Appends a stretch of code, and widens the module to hold it.
void module_add_code(struct module *module, uint64_t address, struct bytes bytes);
// Reads `module->elf.file` as a PE file. Returns what is wrong with it, or NULL.
const char *module_read_pe(struct module *module);
// Opens a regular file by its path; NULL, with `errno` set, when there is none.
struct module *module_open_path(const char *path);
// Whether it is a program, as opposed to a library.
bool module_is_program(const struct module *module);
// Whether its file now holds other code than when it was opened.
bool module_was_overwritten(const struct module *module);
// From `address` to the end of its stretch of code; empty outside.
struct bytes module_code_at(const struct module *module, uint64_t address);

// The executable sections of a JIT's object file, which is all that is needed until it is sampled.
typedef VEC(struct section) section_vec;
void jit_object_code_sections(const struct elf_file *elf, section_vec *sections);
// These copy what they are given, and take the final machine code from the process if it lives.
struct module *module_from_jit_object(struct bytes image, struct process_memory memory,
                                      const char *publisher);
struct module *module_from_jit_function(const struct jit_function *function);
// Copies the image, or with none frees it.
void module_set_image(struct module *module, struct bytes image);
// A module that has the object's whole file, for as long as a reader needs it. The object must
// outlive it.
struct module *jit_object_open(const struct module *object);
// Maps each address that an opened JIT object's code was linked to, to the name of its symbol.
void jit_object_linked_targets(const struct module *module, struct u64_map *targets);
// Only before any other thread has seen the module.
void module_read_jit_code(struct module *module, struct process_memory memory);

void module_settle(struct module *pending, uint64_t address, struct module *actual);
