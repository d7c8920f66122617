// Starts a reader, and keeps what it has learned of types. Only this much is assumed:
//
//     DataType   word 0 is its TypeName
//     TypeName   word 0 is its Symbol
//     SimpleVector   a length, then the items
//     a layout   the header below, then a size and an offset for each field
//
// The rest follows from the way in which DataType and TypeName list their own fields.
#include "base/text.h"
#include "runtimes/julia/reader_internal.h"

enum {
    MOST_FIELDS = 1024,
    LONGEST_SYMBOL = 512,
    MOST_KEPT_BYTES = 32 << 20,
    MOST_LEADING_FIELDS = 12, // of DataType and TypeName, among which the needed ones are sought
    FIRST_ADDRESS = 4096,
    BLOCK_SIZE = 4096, // within one page, so it is read whole or not at all
    SEARCH_BLOCKS = 128,
};

struct memory_block {
    uint64_t number;
    size_t size;
    uint8_t bytes[BLOCK_SIZE];
};

struct layout_header {
    uint32_t size, field_count, pointer_count;
    int32_t first_pointer;
    uint16_t alignment;
    uint16_t has_padding : 1, width_code : 2, has_boxed_items : 1;
};

struct julia_reader *julia_reader_create(struct process_memory memory)
{
    struct julia_reader *reader = xcalloc(1, sizeof *reader);
    reader->memory = memory;
    strtab_init(&reader->strings);
    return reader;
}

void julia_forget_names_in_main(struct julia_reader *reader)
{
    vec_free(&reader->in_main.used);
    u64_map_deinit(&reader->in_main.visible);
    u64_map_deinit(&reader->in_main.type_texts);
    reader->in_main = (struct names_in_main){ 0 };
}

void julia_reader_destroy(struct julia_reader *reader)
{
    if (!reader)
        return;
    vec_free(&reader->libraries);
    u64_map_deinit(&reader->c_symbols);
    u64_map_deinit(&reader->types);
    u64_map_deinit(&reader->symbols);
    u64_map_deinit(&reader->bindings);
    u64_map_deinit(&reader->modules);
    julia_forget_names_in_main(reader);
    strtab_deinit(&reader->strings);
    arena_deinit(&reader->arena);
    free(reader);
}

bool julia_is_library(const struct module *module)
{
    return text_starts_with(path_basename(module_path(module)), "libjulia");
}

void julia_reader_note_module(struct julia_reader *reader, const struct module *module,
                              uint64_t bias)
{
    if (!julia_is_library(module))
        return;
    u64_map_deinit(&reader->c_symbols);
    vec_for_each (library, &reader->libraries) {
        if (library->module == module) {
            library->bias = bias;
            return;
        }
    }
    vec_push(&reader->libraries, (struct julia_library){ module, bias });
}

void julia_reader_set_memory(struct julia_reader *reader, struct process_memory memory)
{
    reader->memory = memory;
}

void julia_begin_search(struct julia_reader *reader)
{
    reader->blocks = xcalloc(SEARCH_BLOCKS, sizeof *reader->blocks);
}

void julia_end_search(struct julia_reader *reader)
{
    free(reader->blocks);
    reader->blocks = NULL;
}

static size_t read_through_blocks(struct julia_reader *reader, uint64_t address, uint8_t *out,
                                  size_t size)
{
    for (size_t done = 0; done < size;) {
        uint64_t number = (address + done) / BLOCK_SIZE, offset = (address + done) % BLOCK_SIZE;
        struct memory_block *block = &reader->blocks[number % SEARCH_BLOCKS];
        if (block->number != number) {
            block->number = number;
            block->size =
                memory_read(reader->memory, number * BLOCK_SIZE, block->bytes, BLOCK_SIZE);
        }
        if (offset >= block->size)
            return done;
        size_t part = MIN(size - done, block->size - offset);
        memcpy(out + done, block->bytes + offset, part);
        done += part;
    }
    return size;
}

size_t julia_read_some(struct julia_reader *reader, uint64_t address, void *out, size_t size)
{
    if (address < FIRST_ADDRESS || address > INT64_MAX || !size)
        return 0;
    return reader->blocks ? read_through_blocks(reader, address, out, size)
                          : memory_read(reader->memory, address, out, size);
}

bool julia_read(struct julia_reader *reader, uint64_t address, void *out, size_t size)
{
    return julia_read_some(reader, address, out, size) == size;
}

bool julia_reader_is_alive(struct julia_reader *reader)
{
    // A library's first page is at its bias.
    return reader->libraries.len && julia_word(reader, reader->libraries.items[0].bias);
}

uint64_t julia_word(struct julia_reader *reader, uint64_t address)
{
    uint64_t word;
    return julia_read(reader, address, &word, sizeof word) ? word : 0;
}

static uint64_t find_c_symbol(const struct julia_reader *reader, const char *name)
{
    uint64_t address;
    for (int also_local = 0; also_local < 2; also_local++)
        vec_for_each (library, &reader->libraries)
            if (module_find_symbol(library->module, name, also_local, &address))
                return address + library->bias;
    return 0;
}

uint64_t julia_c_symbol(struct julia_reader *reader, const char *name)
{
    str_id id = strtab_add(&reader->strings, name);
    const uint64_t *known = u64_map_find(&reader->c_symbols, id);
    if (known)
        return *known;
    return *u64_map_slot(&reader->c_symbols, id) = find_c_symbol(reader, name);
}

// A process cannot make the reader grow without bound. Past the limit, new names are lost.
bool julia_may_keep(struct julia_reader *reader, size_t size)
{
    enum {
        TABLE_ENTRY_BYTES = 48
    };
    if (reader->kept_bytes > MOST_KEPT_BYTES)
        return false;
    reader->kept_bytes += size + TABLE_ENTRY_BYTES;
    return true;
}

static bool read_symbol(struct julia_reader *reader, uint64_t symbol, char text[LONGEST_SYMBOL])
{
    if (symbol < FIRST_ADDRESS || symbol > INT64_MAX)
        return false;
    text[julia_read_some(reader, symbol + SYMBOL_TEXT_OFFSET, text, LONGEST_SYMBOL - 1)] = 0;
    return *text;
}

const char *julia_unchecked_symbol(struct julia_reader *reader, uint64_t symbol)
{
    char text[LONGEST_SYMBOL];
    const char *known = symbol <= INT64_MAX ? u64_map_pointer(&reader->symbols, symbol) : NULL;
    if (known)
        return known;
    if (!read_symbol(reader, symbol, text) || !julia_may_keep(reader, strlen(text)))
        return "";
    known = strtab_text(&reader->strings, strtab_add(&reader->strings, text));
    *u64_map_slot(&reader->symbols, symbol) = (uintptr_t)known;
    return known;
}

static uint64_t tag_of(struct julia_reader *reader, uint64_t value)
{
    return value % 8 ? 0 : julia_word(reader, value - 8) & ~UINT64_C(15);
}

struct known_type *julia_known_type(struct julia_reader *reader, uint64_t type)
{
    if (!reader->is_started || !type || type % 8)
        return NULL;
    struct known_type *known = u64_map_pointer(&reader->types, type);
    if (known || tag_of(reader, type) != reader->datatype_tag)
        return known;
    uint64_t symbol = julia_word(reader, julia_word(reader, type));
    const char *name = julia_unchecked_symbol(reader, symbol);
    if (!*name || !julia_may_keep(reader, sizeof *known))
        return NULL;
    known = arena_alloc(&reader->arena, sizeof *known);
    *known = (struct known_type){ .address = type, .name = name };
    *u64_map_slot(&reader->types, type) = (uintptr_t)known;
    return known;
}

uint64_t julia_type_of(struct julia_reader *reader, uint64_t value)
{
    if (reader->is_started && value % 8 == 0 && u64_map_find(&reader->types, value))
        return reader->small_types[reader->datatype_tag / 8];
    uint64_t tag = reader->is_started ? tag_of(reader, value) : 0;
    uint64_t type = tag < SMALL_TAG_LIMIT ? reader->small_types[tag / 8] : tag;
    return julia_known_type(reader, type) ? type : 0;
}

// Leaves zeros unless the SimpleVector has that many items.
static void read_vector(struct julia_reader *reader, uint64_t vector, uint64_t *items, size_t count)
{
    if (julia_word(reader, vector) < count || !julia_read(reader, vector + 8, items, count * 8))
        memset(items, 0, count * 8);
}

static bool read_fields(struct julia_reader *reader, struct known_type *type, uint64_t descriptions,
                        size_t width)
{
    size_t count = type->field_count;
    uint8_t packed[MOST_FIELDS * 2 * sizeof(uint32_t)];
    uint64_t names[MOST_FIELDS], types[MOST_FIELDS];
    if (!julia_read(reader, descriptions, packed, count * 2 * width) ||
        !julia_may_keep(reader, count * sizeof *type->fields))
        return false;
    uint64_t type_name = julia_word(reader, type->address);
    read_vector(reader, julia_word(reader, type_name + reader->names_offset), names, count);
    read_vector(reader, julia_word(reader, type->address + reader->types_offset), types, count);
    type->fields = arena_alloc(&reader->arena, count * sizeof *type->fields);
    for (size_t i = 0; i < count; i++) {
        uint32_t size_and_flag = 0, offset = 0;
        memcpy(&size_and_flag, packed + 2 * i * width, width);
        memcpy(&offset, packed + (2 * i + 1) * width, width);
        type->fields[i] = (struct known_field){ .name = julia_unchecked_symbol(reader, names[i]),
                                                .offset = offset,
                                                .size = size_and_flag >> 1,
                                                .is_boxed = size_and_flag & 1,
                                                .type = types[i] };
    }
    return true;
}

const struct known_type *julia_known_layout(struct julia_reader *reader, uint64_t type)
{
    struct known_type *known = julia_known_type(reader, type);
    if (!known || known->has_layout)
        return known;
    struct layout_header header;
    uint64_t layout = julia_word(reader, type + reader->layout_offset);
    // The last width code is that of a foreign type, which describes no fields.
    if (!julia_read(reader, layout, &header, sizeof header) || header.width_code == 3)
        return NULL;
    known->size = header.size;
    known->has_boxed_items = header.has_boxed_items;
    known->field_count = MIN(header.field_count, MOST_FIELDS);
    known->has_layout = !known->field_count || read_fields(reader, known, layout + sizeof header,
                                                           (size_t)1 << header.width_code);
    return known->has_layout ? known : NULL;
}

// Nothing is kept before the start, when the runtime may still be filling its objects in.
static bool symbol_is(struct julia_reader *reader, uint64_t symbol, const char *wanted)
{
    char text[LONGEST_SYMBOL];
    return read_symbol(reader, symbol, text) && text_equal(text, wanted);
}

// The offset of a leading field, which like those before it is a word. 0 when there is none.
static uint32_t offset_among(struct julia_reader *reader, uint64_t names, const char *wanted)
{
    uint64_t count = julia_word(reader, names);
    for (uint32_t i = 1; i < MIN(count, MOST_LEADING_FIELDS); i++)
        if (symbol_is(reader, julia_word(reader, names + 8 + i * 8), wanted))
            return i * 8;
    return 0;
}

// DataType is the one type that is its own.
static uint64_t find_datatype(struct julia_reader *reader)
{
    for (uint64_t tag = 16; tag < SMALL_TAG_LIMIT; tag += 16) {
        uint64_t type = reader->small_types[tag / 8];
        if (type && tag_of(reader, type) == tag &&
            symbol_is(reader, julia_word(reader, julia_word(reader, type)), "DataType")) {
            reader->datatype_tag = tag;
            return type;
        }
    }
    return 0;
}

static bool find_offsets(struct julia_reader *reader, uint64_t datatype)
{
    uint64_t its_name = julia_word(reader, datatype), tag = tag_of(reader, its_name);
    uint64_t typename_type = tag < SMALL_TAG_LIMIT ? reader->small_types[tag / 8] : tag;
    uint64_t own_name = julia_word(reader, typename_type);
    // In TypeName's own TypeName, one word lists the fields, with "names" at that word's place.
    reader->names_offset = 0;
    for (uint32_t offset = 8; offset < MOST_LEADING_FIELDS * 8 && !reader->names_offset;
         offset += 8)
        if (offset_among(reader, julia_word(reader, own_name + offset), "names") == offset)
            reader->names_offset = offset;
    uint64_t names = julia_word(reader, its_name + reader->names_offset);
    reader->layout_offset = offset_among(reader, names, "layout");
    reader->types_offset = offset_among(reader, names, "types");
    return reader->names_offset && reader->layout_offset && reader->types_offset;
}

// Whether layouts are as this file takes them: DataType's must agree with what was found without.
static bool layouts_agree(struct julia_reader *reader, uint64_t datatype)
{
    struct julia_place layout, names;
    uint64_t its_name = julia_word(reader, datatype);
    return julia_locate(reader, datatype, "layout", &layout) &&
           layout.address == datatype + reader->layout_offset &&
           julia_locate(reader, its_name, "names", &names) &&
           names.address == its_name + reader->names_offset && names.is_boxed;
}

enum julia_status julia_reader_start(struct julia_reader *reader)
{
    static const uint64_t empty[SMALL_TAG_LIMIT / 8];
    if (reader->is_started)
        return JULIA_READABLE;
    uint64_t table = julia_c_symbol(reader, "jl_small_typeof");
    table = table ? table : julia_c_symbol(reader, "ijl_small_typeof");
    if (!table)
        return reader->libraries.len ? JULIA_NOT_UNDERSTOOD : JULIA_ABSENT;
    if (!julia_read(reader, table, reader->small_types, sizeof reader->small_types) ||
        memcmp(reader->small_types, empty, sizeof empty) == 0)
        return JULIA_ABSENT;
    uint64_t datatype = find_datatype(reader);
    reader->is_started = datatype && find_offsets(reader, datatype);
    if (reader->is_started && layouts_agree(reader, datatype))
        return JULIA_READABLE;
    reader->is_started = false;
    u64_map_deinit(&reader->types);
    u64_map_deinit(&reader->symbols);
    return JULIA_NOT_UNDERSTOOD;
}
