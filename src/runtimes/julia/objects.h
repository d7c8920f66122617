// Reads the objects of a running Julia from outside. A value is an address in that process.
//
// Julia's types describe themselves, so fields are found by name and no version needs a table of
// offsets. The memory is untrusted and changing: any number may be passed as a value, and a read
// that fails gives 0, false or "". Calls can therefore be chained, and checked once at the end.
//
// One thread uses a reader. The strings that it gives last as long as it does.
#pragma once

#include "capture/target.h"
#include "symbols/module.h"

// How the runtime's file name begins.
#define JULIA_RUNTIME_LIBRARY "libjulia-internal"

struct julia_reader;

struct julia_reader *julia_reader_create(struct process_memory memory);
void julia_reader_destroy(struct julia_reader *reader);
// Whether it is libjulia, or one of the libraries that make up the runtime.
bool julia_is_library(const struct module *module);
// Offer it the process's modules, in any order. It keeps Julia's libraries, which must outlive it.
void julia_reader_note_module(struct julia_reader *reader, const struct module *module,
                              uint64_t bias);
// For when the thread that it read through has ended.
void julia_reader_set_memory(struct julia_reader *reader, struct process_memory memory);

enum julia_status {
    JULIA_ABSENT, // it has not made its types yet, or it has ended
    JULIA_NOT_UNDERSTOOD,
    JULIA_READABLE,
};

// Finds how this Julia describes its types. Until that succeeds each call tries again, and nothing
// that takes a value gives an answer.
enum julia_status julia_reader_start(struct julia_reader *reader);
// Whether the process still has memory that may be read.
bool julia_reader_is_alive(struct julia_reader *reader);

// Plain memory. The first is all or nothing, and the second stops at an unreadable page.
bool julia_read(struct julia_reader *reader, uint64_t address, void *out, size_t size);
size_t julia_read_some(struct julia_reader *reader, uint64_t address, void *out, size_t size);
uint64_t julia_word(struct julia_reader *reader, uint64_t address);
// Where a C variable or function of Julia's libraries is in the process, exported or not.
uint64_t julia_c_symbol(struct julia_reader *reader, const char *name);

uint64_t julia_type_of(struct julia_reader *reader, uint64_t value);
// A DataType's name, without its module and parameters: "Array".
const char *julia_type_name(struct julia_reader *reader, uint64_t type);
// Whether the value's own type has that name.
bool julia_is(struct julia_reader *reader, uint64_t value, const char *type_name);

// Where a field or an item lies.
struct julia_place {
    uint64_t address;
    uint32_t size;
    bool is_boxed; // it holds a pointer to a value
    uint64_t type; // as declared; of an inline struct, what its fields are found by
};

// A path is a field's name, or several joined by dots: "def.def.name". It may lead through boxed
// and inline structs alike. The fields of a tuple are "1", "2" and so on.
bool julia_locate(struct julia_reader *reader, uint64_t value, const char *path,
                  struct julia_place *place);
// The same from a place, which becomes the field's.
bool julia_descend(struct julia_reader *reader, struct julia_place *place, const char *path);
// The value in a boxed field.
uint64_t julia_field(struct julia_reader *reader, uint64_t value, const char *path);
// The bytes of a field of at most 8, as an unsigned number.
bool julia_field_bits(struct julia_reader *reader, uint64_t value, const char *path,
                      uint64_t *bits);
// For walking over all of a DataType's fields. A tuple's have the name "".
size_t julia_field_count(struct julia_reader *reader, uint64_t type);
const char *julia_field_name(struct julia_reader *reader, uint64_t type, size_t index);

const char *julia_symbol_text(struct julia_reader *reader, uint64_t symbol);
// Appends at most `most` bytes of a String, which may be any bytes.
bool julia_add_string(struct julia_reader *reader, uint64_t string, size_t most, buffer *out);

// The items of a SimpleVector, an Array or a Memory.
struct julia_array {
    uint64_t length; // as the process claims: bound any loop over it
    struct julia_place first;
};

bool julia_array_of(struct julia_reader *reader, uint64_t value, struct julia_array *array);
// Indices count from 0.
struct julia_place julia_item_place(const struct julia_array *array, uint64_t index);
// The value of a boxed item.
uint64_t julia_item(struct julia_reader *reader, const struct julia_array *array, uint64_t index);
// Appends the first `most` boxed items of `value`, in one read. An unset one is 0.
bool julia_items(struct julia_reader *reader, uint64_t value, size_t most, u64_vec *items);
