// Prints what the reader makes of each pair in Main.CASES of a running Julia. The first of a pair
// says how to read the second. With a folder, it also writes there what reading each one touches,
// as seeds for the fuzzer.
//
//     read_julia PID [FOLDER]
#include "../fuzz/julia_memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

typedef VEC(struct module *) module_vec;

// Returns where the system image is.
static uint64_t open_modules(struct julia_reader *reader, uint32_t pid, module_vec *modules)
{
    uint64_t image = 0;
    CLEANUP(memory_maps_deinit) struct memory_maps maps = { 0 };
    host_target()->list_maps(host_target(), pid, &maps);
    vec_for_each (entry, &maps.entries) {
        AUTO_CLOSE int fd = entry->executable ? file_open_input(entry->path) : -1;
        if (fd < 0)
            continue;
        struct module *module = module_open_file(fd, entry->path);
        vec_push(modules, module);
        uint64_t bias = module_load_bias(module, entry->start, entry->file_offset);
        julia_reader_note_module(reader, module, bias);
        image = text_ends_with(entry->path, "/sys.so") ? bias : image;
    }
    return image;
}

static void add_place(struct julia_reader *reader, struct julia_place place, buffer *out)
{
    uint64_t bits = 0;
    if (!julia_read(reader, place.address, &bits, MIN(place.size, sizeof bits)))
        return;
    if (!place.is_boxed)
        buffer_printf(out, "%" PRIu64, bits);
    else if (!julia_add_string(reader, bits, 16, out))
        buffer_add_text(out, julia_symbol_text(reader, bits));
}

static void add_case(struct julia_reader *reader, const char *how, uint64_t value, buffer *out)
{
    struct julia_place place;
    struct julia_array array;
    if (text_equal(how, "type")) {
        julia_add_type(reader, value, out);
    } else if (text_equal(how, "signature")) {
        julia_add_signature(reader, value, out);
    } else if (text_equal(how, "function")) {
        julia_add_function_name(reader, value, out);
    } else if (text_equal(how, "items") && julia_array_of(reader, value, &array)) {
        for (uint64_t i = 0; i < array.length; i++) {
            buffer_add_text(out, i ? " " : "");
            add_place(reader, julia_item_place(&array, i), out);
        }
    } else if (julia_locate(reader, value, how, &place)) {
        add_place(reader, place, out);
    }
}

struct seed {
    struct target target;
    buffer parts;
    struct u64_map sizes; // of the longest read so far at each address
};

static void add_part(buffer *parts, const void *head, size_t head_size, struct bytes rest)
{
    buffer_add(parts, &(uint16_t){ (uint16_t)(head_size + rest.size) }, sizeof(uint16_t));
    buffer_add(parts, head, head_size);
    buffer_add(parts, rest.data, rest.size);
}

static size_t read_into_seed(struct target *target, uint32_t tid, uint64_t address, void *out,
                             size_t size)
{
    enum {
        LONGEST_PART = 4096
    };
    struct seed *seed = (struct seed *)target;
    size_t got = host_target()->read_memory(host_target(), tid, address, out, size);
    uint64_t *longest = u64_map_slot(&seed->sizes, address);
    // Only a Symbol's text is read in an odd size.
    size_t kept = size % 2 ? strnlen(out, got) : MIN(got, LONGEST_PART);
    while (kept && !((uint8_t *)out)[kept - 1])
        kept--;
    if (got > *longest)
        add_part(&seed->parts, &address, sizeof address, (struct bytes){ out, kept });
    *longest = MAX(*longest, got);
    return got;
}

static void write_seed(uint32_t pid, const struct julia_roots *roots, const char *path)
{
    struct seed seed = { .target.read_memory = read_into_seed };
    AUTO_VEC buffer text = { 0 };
    add_part(&seed.parts, roots, sizeof *roots, (struct bytes){ (const uint8_t *)"", 0 });
    read_in_every_way((struct process_memory){ &seed.target, pid }, roots, &text);
    FILE *file = fopen(path, "w");
    if (!file || !fwrite(seed.parts.items, seed.parts.len, 1, file) || fclose(file))
        abort();
    vec_free(&seed.parts);
    u64_map_deinit(&seed.sizes);
}

int main(int count, char **arguments)
{
    uint32_t pid = count >= 2 ? (uint32_t)strtoul(arguments[1], NULL, 10) : 0;
    struct julia_reader *reader =
        julia_reader_create((struct process_memory){ host_target(), pid });
    AUTO_VEC module_vec modules = { 0 };
    AUTO_VEC u64_vec cases = { 0 };
    uint64_t image = open_modules(reader, pid, &modules);
    struct julia_roots roots = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(julia_root_names); i++)
        roots.variables[i] = julia_c_symbol(reader, julia_root_names[i]);
    bool is_read =
        julia_reader_start(reader) == JULIA_READABLE &&
        julia_items(reader, julia_global(reader, julia_top_module(reader, "Main"), "CASES"), 1000,
                    &cases);
    vec_for_each (pair, &cases) {
        AUTO_VEC buffer text = { 0 };
        add_case(reader, julia_symbol_text(reader, julia_field(reader, *pair, "first")),
                 julia_field(reader, *pair, "second"), &text);
        puts(buffer_text(&text));
        if (count < 3)
            continue;
        size_t number = (size_t)(pair - cases.items);
        AUTO_FREE char *path = xasprintf("%s/%zu", arguments[2], number);
        roots.value = julia_field(reader, *pair, "second");
        roots.image = number % 16 ? 0 : image;
        write_seed(pid, &roots, path);
    }
    julia_reader_destroy(reader);
    vec_for_each (module, &modules)
        module_destroy(*module);
    return !is_read;
}
