// A reader's insides, for the files that implement objects.h and modules.h.
#pragma once

#include "base/strtab.h"
#include "runtimes/julia/objects.h"

enum {
    // A value's tag is the word before it, less four bits of the collector's. A tag below this
    // limit is an offset into a table of common types, and any other is the type's address.
    SMALL_TAG_LIMIT = 64 << 4,
    // A Symbol is two links of a tree and a hash, and then its text.
    SYMBOL_HASH_OFFSET = 16,
    SYMBOL_TEXT_OFFSET = 24,
};

struct known_field {
    const char *name;
    uint32_t offset, size;
    bool is_boxed;
    uint64_t type;
};

// What a DataType says of its instances. That never changes, so it is read once.
struct known_type {
    uint64_t address;
    const char *name;
    bool has_layout; // the rest has been read
    uint32_t size;   // of an instance, or for a Memory of an item
    bool has_boxed_items;
    uint32_t field_count;
    struct known_field *fields;
};

struct known_module {
    const char *name;
    uint64_t parent;
};

// What depends on the modules that Main uses, and is forgotten when it uses another.
struct names_in_main {
    uint64_t count_address, count; // of its list of those
    u64_vec used;
    struct u64_map visible;    // a hash of a module and a Symbol to 0 or 1
    struct u64_map type_texts; // a hash of a DataType and a depth to its text
};

struct julia_library {
    const struct module *module;
    uint64_t bias;
};

struct julia_reader {
    struct process_memory memory;
    struct memory_block *blocks; // during a search
    VEC(struct julia_library) libraries;
    struct u64_map c_symbols; // the id of a name to its address, or 0

    // What julia_reader_start finds.
    bool is_started;
    uint64_t small_types[SMALL_TAG_LIMIT / 8];
    uint64_t datatype_tag;
    uint32_t names_offset;                // in a TypeName
    uint32_t layout_offset, types_offset; // in a DataType

    struct u64_map types;    // an address to its known_type
    struct u64_map symbols;  // an address to its text
    struct u64_map bindings; // a hash of a module and a name to their Binding
    struct u64_map modules;  // an address to its known_module
    struct names_in_main in_main;
    struct strtab strings;
    struct arena arena;
    size_t kept_bytes; // in the last two
};

// A search through thousands of objects would make several system calls for each. Between these
// two, memory is read in blocks, which are kept. So what the process changes meanwhile may go
// unseen.
void julia_begin_search(struct julia_reader *reader);
void julia_end_search(struct julia_reader *reader);

// Counts an entry of a table and `size` more bytes. False once the reader has kept all that it may.
bool julia_may_keep(struct julia_reader *reader, size_t size);
void julia_forget_names_in_main(struct julia_reader *reader);

// NULL for what is no DataType. The second is NULL also for one without instances.
struct known_type *julia_known_type(struct julia_reader *reader, uint64_t type);
const struct known_type *julia_known_layout(struct julia_reader *reader, uint64_t type);
// The text at an address that is trusted to be a Symbol's.
const char *julia_unchecked_symbol(struct julia_reader *reader, uint64_t symbol);
