// Prints what the reader makes of each pair in Main.CASES of a running Julia. The first of a pair
// says how to read the second.
//
//     read_julia PID
#include "base/text.h"
#include "runtimes/julia/methods.h"
#include "runtimes/julia/modules.h"
#include "runtimes/julia/type_text.h"

#include <inttypes.h>
#include <stdio.h>

typedef VEC(struct module *) module_vec;

static void open_modules(struct julia_reader *reader, uint32_t pid, module_vec *modules)
{
    CLEANUP(memory_maps_deinit) struct memory_maps maps = { 0 };
    host_target()->list_maps(host_target(), pid, &maps);
    vec_for_each (entry, &maps.entries) {
        AUTO_CLOSE int fd = entry->executable ? file_open_input(entry->path) : -1;
        if (fd < 0)
            continue;
        struct module *module = module_open_file(fd, entry->path);
        vec_push(modules, module);
        julia_reader_note_module(reader, module,
                                 module_load_bias(module, entry->start, entry->file_offset));
    }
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

int main(int count, char **arguments)
{
    uint32_t pid = count == 2 ? (uint32_t)strtoul(arguments[1], NULL, 10) : 0;
    struct julia_reader *reader =
        julia_reader_create((struct process_memory){ host_target(), pid });
    AUTO_VEC module_vec modules = { 0 };
    AUTO_VEC u64_vec cases = { 0 };
    open_modules(reader, pid, &modules);
    bool is_read =
        julia_reader_start(reader) == JULIA_READABLE &&
        julia_items(reader, julia_global(reader, julia_top_module(reader, "Main"), "CASES"), 1000,
                    &cases);
    vec_for_each (pair, &cases) {
        AUTO_VEC buffer text = { 0 };
        add_case(reader, julia_symbol_text(reader, julia_field(reader, *pair, "first")),
                 julia_field(reader, *pair, "second"), &text);
        puts(buffer_text(&text));
    }
    julia_reader_destroy(reader);
    vec_for_each (module, &modules)
        module_destroy(*module);
    return !is_read;
}
