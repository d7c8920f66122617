// A Module lists no fields. It begins with these words, and later has the list of its `using`s.
#include "runtimes/julia/modules.h"

#include "base/text.h"
#include "runtimes/julia/reader_internal.h"

enum module_word {
    MODULE_NAME,
    MODULE_PARENT,
    MODULE_BINDINGS,
    MODULE_BINDING_INDEX, // an open-addressed table of 1 + an index of the former, by name
    MODULE_FIXED_WORDS
};

enum {
    MOST_BINDINGS = 1 << 16,
    MOST_PROBES = 64,
    MOST_USED_WORDS = 384,
    MOST_WORDS_BEFORE_USINGS = 12,
    EXPORTED_BINDING = 0x2,    // in the flags of a Binding that has no partitions
    EXPORTED_PARTITION = 0x10, // in the kind of a partition
    PARTITION_KIND_MASK = 0xf,
    OWN_CONSTANT = 0x0,
    BACKDATED_CONSTANT = 0xb,
    MOST_PARTITIONS = 64,
};

static uint64_t module_word(struct julia_reader *reader, uint64_t module, enum module_word word)
{
    return julia_is(reader, module, "Module") ? julia_word(reader, module + word * 8) : 0;
}

static struct known_module known_module(struct julia_reader *reader, uint64_t module)
{
    const struct known_module *kept = module % 8 ? NULL : u64_map_pointer(&reader->modules, module);
    if (kept)
        return *kept;
    struct known_module known = {
        julia_symbol_text(reader, module_word(reader, module, MODULE_NAME)),
        module_word(reader, module, MODULE_PARENT),
    };
    if (known.parent == module || text_equal(known.name, "Base") || text_equal(known.name, "Core"))
        known.parent = 0;
    if (*known.name && julia_may_keep(reader, sizeof known))
        *u64_map_slot(&reader->modules, module) =
            (uintptr_t)memcpy(arena_alloc(&reader->arena, sizeof known), &known, sizeof known);
    return known;
}

const char *julia_module_name(struct julia_reader *reader, uint64_t module)
{
    return known_module(reader, module).name;
}

uint64_t julia_module_parent(struct julia_reader *reader, uint64_t module)
{
    return known_module(reader, module).parent;
}

uint64_t julia_top_module(struct julia_reader *reader, const char *name)
{
    const char *variable = text_equal(name, "Main")   ? "jl_main_module"
                           : text_equal(name, "Base") ? "jl_base_module"
                                                      : "jl_core_module";
    uint64_t module = julia_word(reader, julia_c_symbol(reader, variable));
    return text_equal(julia_module_name(reader, module), name) ? module : 0;
}

static uint64_t binding_value(struct julia_reader *reader, uint64_t binding)
{
    uint64_t value = julia_field(reader, binding, "value");
    // Where bindings have partitions, a constant is in the newest, as is an import's Binding.
    if (!value)
        value = julia_field(reader, binding, "partitions.restriction");
    return julia_is(reader, value, "Binding") ? 0 : value;
}

static bool is_binding_of(struct julia_reader *reader, uint64_t binding, const char *name)
{
    return text_equal(julia_symbol_text(reader, julia_field(reader, binding, "globalref.name")),
                      name);
}

uint64_t julia_global(struct julia_reader *reader, uint64_t module, const char *name)
{
    uint64_t key = hash_mix_text(module, name) >> 1;
    const uint64_t *known = u64_map_find(&reader->bindings, key);
    if (known)
        return binding_value(reader, *known);
    AUTO_VEC u64_vec bindings = { 0 };
    julia_items(reader, module_word(reader, module, MODULE_BINDINGS), MOST_BINDINGS, &bindings);
    uint64_t found = 0;
    julia_begin_search(reader);
    for (size_t i = 0; i < bindings.len && !found; i++)
        found = is_binding_of(reader, bindings.items[i], name) ? bindings.items[i] : 0;
    julia_end_search(reader);
    return found ? binding_value(reader, *u64_map_slot(&reader->bindings, key) = found) : 0;
}

static void list_constants(struct julia_reader *reader, uint64_t binding,
                           julia_variable_vec *variables)
{
    uint64_t partition = julia_field(reader, binding, "partitions"), kind;
    for (int i = 0; i < MOST_PARTITIONS && julia_field_bits(reader, partition, "kind", &kind);
         i++) {
        kind &= PARTITION_KIND_MASK;
        if (kind == OWN_CONSTANT || kind == BACKDATED_CONSTANT)
            vec_push(variables, (struct julia_variable){
                                    binding, julia_field(reader, partition, "restriction") });
        partition = julia_field(reader, partition, "next");
    }
}

void julia_list_variables(struct julia_reader *reader, uint64_t module,
                          julia_variable_vec *variables)
{
    AUTO_VEC u64_vec bindings = { 0 };
    julia_items(reader, module_word(reader, module, MODULE_BINDINGS), MOST_BINDINGS, &bindings);
    vec_for_each (binding, &bindings) {
        uint64_t value = julia_field(reader, *binding, "value");
        if (value)
            vec_push(variables, (struct julia_variable){ *binding, value });
        else
            list_constants(reader, *binding, variables);
    }
}

static uint64_t find_binding(struct julia_reader *reader, uint64_t module, uint64_t symbol)
{
    struct julia_array bindings, index;
    if (!julia_array_of(reader, module_word(reader, module, MODULE_BINDINGS), &bindings) ||
        !julia_array_of(reader, module_word(reader, module, MODULE_BINDING_INDEX), &index) ||
        index.first.size > sizeof(uint64_t))
        return 0;
    uint64_t hash = julia_word(reader, symbol + SYMBOL_HASH_OFFSET);
    for (uint64_t i = 0; i < MIN(index.length, MOST_PROBES); i++) {
        struct julia_place slot = julia_item_place(&index, (hash + i) % index.length);
        uint64_t number = 0;
        if (!julia_read(reader, slot.address, &number, slot.size) || !number)
            break;
        uint64_t binding = julia_item(reader, &bindings, number - 1);
        if (julia_field(reader, binding, "globalref.name") == symbol)
            return binding;
    }
    return 0;
}

static bool exports(struct julia_reader *reader, uint64_t module, uint64_t symbol)
{
    uint64_t binding = find_binding(reader, module, symbol), flags;
    if (julia_field_bits(reader, binding, "partitions.kind", &flags))
        return flags & EXPORTED_PARTITION;
    return !julia_locate(reader, binding, "partitions", &(struct julia_place){ 0 }) &&
           julia_field_bits(reader, binding, "flags", &flags) && (flags & EXPORTED_BINDING);
}

// The list is a length, a capacity and a pointer to words, of which the first is a Module. Some
// versions put the worlds in which a `using` holds between the modules.
static void find_used_modules(struct julia_reader *reader, uint64_t module,
                              struct names_in_main *found)
{
    uint64_t words[MOST_WORDS_BEFORE_USINGS + 3], items[MOST_USED_WORDS];
    if (!julia_read(reader, module, words, sizeof words))
        return;
    for (const uint64_t *list = words + MODULE_FIXED_WORDS; list + 3 <= words + ARRAY_LEN(words);
         list++) {
        size_t count = MIN(list[0], MOST_USED_WORDS);
        if (!count || list[0] > list[1] || list[1] > UINT16_MAX ||
            !julia_read(reader, list[2], items, count * 8) || !julia_is(reader, items[0], "Module"))
            continue;
        for (size_t i = 0; i < count; i++)
            if (julia_is(reader, items[i], "Module"))
                vec_push(&found->used, items[i]);
        found->count_address = module + (uint64_t)(list - words) * 8;
        found->count = list[0];
        return;
    }
}

static bool is_within(struct julia_reader *reader, uint64_t module, uint64_t outer)
{
    enum {
        MOST_NESTING = 8
    };
    for (int depth = 0; module && module != outer && depth < MOST_NESTING; depth++)
        module = julia_module_parent(reader, module);
    return module == outer;
}

void julia_review_visible_names(struct julia_reader *reader)
{
    struct names_in_main *known = &reader->in_main;
    if (known->count_address && julia_word(reader, known->count_address) == known->count)
        return;
    julia_forget_names_in_main(reader);
    find_used_modules(reader, julia_top_module(reader, "Main"), known);
}

static bool is_visible(struct julia_reader *reader, uint64_t module, uint64_t symbol)
{
    uint64_t main = julia_top_module(reader, "Main");
    if (!main || module == main)
        return true;
    // Base passes on names of Core, and a package those of its submodules.
    bool is_of_core = module == julia_top_module(reader, "Core");
    uint64_t base = julia_top_module(reader, "Base");
    vec_for_each (exporter, &reader->in_main.used)
        if ((is_within(reader, module, *exporter) || (is_of_core && *exporter == base)) &&
            exports(reader, *exporter, symbol))
            return true;
    return false;
}

bool julia_is_visible(struct julia_reader *reader, uint64_t module, uint64_t symbol)
{
    uint64_t key = hash_mix(module, symbol) >> 1;
    const uint64_t *known = u64_map_find(&reader->in_main.visible, key);
    bool answer = known ? *known : is_visible(reader, module, symbol);
    if (!known && reader->in_main.visible.count < MOST_BINDINGS)
        *u64_map_slot(&reader->in_main.visible, key) = answer;
    return answer;
}
