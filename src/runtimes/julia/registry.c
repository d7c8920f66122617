// The registry is a C++ object of libjulia-codegen, so it does not describe itself. Its members are
// recognized by their shapes, and not by their offsets:
//
//     a std::map from a section's address to its object file and its size
//     a std::map from a function's address to its size and its CodeInstance
//     an LLVM DenseMap from an image's address to that address and the image's tables
//
// Julia changes them under locks that the reader cannot take. A search that meets a change fails,
// or gives a neighbour, whose extent then does not hold the address.
#include "runtimes/julia/registry.h"

#include "base/text.h"
#include "runtimes/julia/methods.h"

#include <elf.h>
#include <zlib.h>

#define REGISTRY_SYMBOL "_ZL13DebugRegistry"

enum {
    REGISTRY_WORDS = 48,
    MOST_TREE_DEPTH = 64,
    MOST_CODE_BYTES = 64 << 20,
    MOST_OBJECT_BYTES = 64 << 20,
    MOST_BUCKETS = 1 << 13,
    MOST_BUCKET_WORDS = 12,
    MOST_IMAGE_FUNCTIONS = 1 << 21,
};

// A node of libstdc++'s tree, which has the greater keys on the left. In the tree's header,
// `parent` is the root and `key` the count.
struct tree_node {
    uint64_t colour, parent, left, right;
    uint64_t key, values[2];
};

static bool is_size(uint64_t word)
{
    return word && word <= MOST_CODE_BYTES;
}

static bool read_words(struct julia_registry *registry, uint64_t words[REGISTRY_WORDS])
{
    return registry_exists(registry) &&
           julia_read(registry->reader, registry->address, words, REGISTRY_WORDS * sizeof *words);
}

bool registry_exists(struct julia_registry *registry)
{
    if (registry->address)
        return true;
    uint64_t variable = julia_c_symbol(registry->reader, REGISTRY_SYMBOL);
    // The variable is the registry, which starts with no pointer, or a pointer that is set at its
    // first use. Before that use all is zero.
    uint64_t first[4];
    if (!julia_read(registry->reader, variable, first, sizeof first) || !(first[0] | first[3]))
        return false;
    registry->address = first[0] ? first[0] : variable;
    return true;
}

static void find_trees(struct julia_registry *registry)
{
    uint64_t words[REGISTRY_WORDS];
    if ((registry->functions && registry->objects) || !read_words(registry, words))
        return;
    for (size_t i = 0; i + 1 < REGISTRY_WORDS; i++) {
        uint64_t header = registry->address + i * 8;
        struct tree_node root;
        if ((uint32_t)words[i] || !julia_read(registry->reader, words[i + 1], &root, sizeof root) ||
            root.parent != header)
            continue;
        if (is_size(root.values[0]) && julia_instance_of(registry->reader, root.values[1]))
            registry->functions = header;
        else if (!registry->objects && is_size(root.values[1]))
            registry->objects = header;
    }
}

// The entry with the greatest key up to `address`.
static bool search(struct julia_reader *reader, uint64_t header, uint64_t address,
                   struct tree_node *found)
{
    bool is_found = false;
    uint64_t at = header ? julia_word(reader, header + offsetof(struct tree_node, parent)) : 0;
    struct tree_node node;
    for (int depth = 0; depth < MOST_TREE_DEPTH && julia_read(reader, at, &node, sizeof node);
         depth++) {
        if (node.key <= address) {
            *found = node;
            is_found = true;
        }
        at = node.key == address ? 0 : node.key < address ? node.left : node.right;
    }
    return is_found;
}

bool registry_function_before(struct julia_registry *registry, uint64_t address,
                              struct compiled_function *found)
{
    struct tree_node node;
    find_trees(registry);
    if (!search(registry->reader, registry->functions, address, &node) || !is_size(node.values[0]))
        return false;
    *found = (struct compiled_function){ node.key, node.values[0], node.values[1] };
    return true;
}

static bool read_bytes(struct julia_reader *reader, uint64_t address, uint64_t size, buffer *out)
{
    out->len = 0;
    if (size > MOST_OBJECT_BYTES)
        return false;
    vec_reserve(out, size);
    out->len = julia_read(reader, address, out->items, size) ? size : 0;
    return out->len;
}

static bool is_elf(const buffer *object)
{
    return object->len >= sizeof(Elf64_Ehdr) && bytes_start_with(buffer_bytes(object), ELFMAG);
}

// What holds an object file is one of these:
//
//     LLVM's ObjectFile   a vtable, a type, then its bytes and their size
//     a lazy one          its bytes, their size and capacity, then the size inflated, or 0
static bool read_object_file(struct julia_reader *reader, uint64_t holder, buffer *object)
{
    uint64_t words[4];
    if (!julia_read(reader, holder, words, sizeof words))
        return false;
    if (words[2] > MOST_OBJECT_BYTES * UINT64_C(2))
        return read_bytes(reader, words[2], words[3], object) && is_elf(object);
    if (!read_bytes(reader, words[0], words[1], object))
        return false;
    if (is_elf(object) || words[3] > MOST_OBJECT_BYTES)
        return is_elf(object);
    AUTO_VEC buffer deflated = *object;
    *object = (buffer){ 0 };
    vec_reserve(object, words[3]);
    uLongf size = words[3];
    object->len = uncompress(object->items, &size, deflated.items, deflated.len) == Z_OK ? size : 0;
    return is_elf(object);
}

// Only the section's size tells which it is, so that must be unique.
static bool place_section(buffer *object, uint64_t address, uint64_t size)
{
    Elf64_Ehdr header;
    memcpy(&header, object->items, sizeof header);
    if (header.e_shoff > object->len ||
        header.e_shnum > (object->len - header.e_shoff) / sizeof(Elf64_Shdr))
        return false;
    size_t placed = 0;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section;
        uint8_t *at = object->items + header.e_shoff + i * sizeof section;
        memcpy(&section, at, sizeof section);
        bool is_it = (section.sh_flags & SHF_EXECINSTR) && section.sh_size == size;
        section.sh_addr = is_it ? address : 0;
        memcpy(at, &section, sizeof section);
        placed += is_it;
    }
    return placed == 1;
}

bool registry_read_object(struct julia_registry *registry, uint64_t address, buffer *object)
{
    struct tree_node node;
    find_trees(registry);
    return search(registry->reader, registry->objects, address, &node) &&
           address - node.key < node.values[1] &&
           read_object_file(registry->reader, node.values[0], object) &&
           place_section(object, node.key, node.values[1]);
}

// An image's tables, after its address. Where `code_base` is absent, each function is an address.
// Where it is there, each is a 32-bit offset from it.
struct image_tables {
    uint64_t function_count, functions;
    uint64_t clone_count, clones, clone_indices; // other builds of functions, for other CPUs
    uint64_t codes, code_count;
};

// A DenseMap is its buckets, two 32-bit counts, and the count of buckets, which is a power of two.
static bool find_bucket(struct julia_reader *reader, const uint64_t *map, uint64_t base,
                        uint64_t *code_base, struct image_tables *tables)
{
    uint32_t entries = (uint32_t)map[1], buckets = (uint32_t)map[2];
    if (!entries || entries > buckets || buckets > MOST_BUCKETS || (buckets & (buckets - 1)))
        return false;
    size_t size = (size_t)buckets * MOST_BUCKET_WORDS * 8;
    AUTO_FREE uint64_t *words = xcalloc(1, size + sizeof *tables + 3 * sizeof *words);
    size_t count = julia_read_some(reader, map[0], words, size) / 8;
    for (size_t i = 0; i < count; i++) {
        if (words[i] != base || words[i + 1] != base)
            continue;
        // A count fills half of its word, and the other half may hold anything.
        *code_base = words[i + 2] - base <= UINT32_MAX ? words[i + 2] : 0;
        memcpy(tables, words + i + 2 + (*code_base != 0), sizeof *tables);
        tables->function_count = (uint32_t)tables->function_count;
        tables->clone_count = (uint32_t)tables->clone_count;
        return tables->code_count <= MOST_IMAGE_FUNCTIONS &&
               tables->clone_count <= MOST_IMAGE_FUNCTIONS;
    }
    return false;
}

static bool read_addresses(struct julia_reader *reader, uint64_t array, size_t count,
                           uint64_t code_base, u64_vec *addresses)
{
    addresses->len = 0;
    vec_resize(addresses, count);
    if (!code_base)
        return julia_read(reader, array, addresses->items, count * 8);
    AUTO_FREE int32_t *offsets = xcalloc(count, sizeof *offsets);
    bool is_read = julia_read(reader, array, offsets, count * sizeof *offsets);
    for (size_t i = 0; i < count; i++)
        addresses->items[i] = code_base + (uint64_t)offsets[i];
    return is_read;
}

static bool index_functions(struct julia_reader *reader, uint64_t code_base,
                            const struct image_tables *tables, struct u64_map *indices)
{
    AUTO_VEC u64_vec addresses = { 0 };
    if (!read_addresses(reader, tables->functions, MIN(tables->function_count, tables->code_count),
                        code_base, &addresses))
        return false;
    for (size_t i = 0; i < addresses.len; i++)
        *u64_map_slot(indices, addresses.items[i] & INT64_MAX) = i;
    AUTO_FREE uint32_t *originals = xcalloc(tables->clone_count, sizeof *originals);
    if (!read_addresses(reader, tables->clones, tables->clone_count, code_base, &addresses) ||
        !julia_read(reader, tables->clone_indices, originals, addresses.len * sizeof *originals))
        return false;
    // The top bit of an index says that the clone has a slot in a table of calls.
    for (size_t i = 0; i < addresses.len; i++)
        if ((originals[i] & INT32_MAX) < tables->code_count)
            *u64_map_slot(indices, addresses.items[i] & INT64_MAX) = originals[i] & INT32_MAX;
    return true;
}

bool registry_read_image(struct julia_registry *registry, uint64_t base,
                         struct image_functions *functions)
{
    uint64_t words[REGISTRY_WORDS], code_base;
    struct image_tables tables;
    if (!read_words(registry, words))
        return false;
    for (size_t i = 0; i + 2 < REGISTRY_WORDS; i++) {
        if (find_bucket(registry->reader, words + i, base, &code_base, &tables)) {
            functions->codes = tables.codes;
            return index_functions(registry->reader, code_base, &tables, &functions->indices);
        }
    }
    return false;
}

uint64_t image_code_at(struct julia_reader *reader, const struct image_functions *functions,
                       uint64_t address)
{
    const uint64_t *index = u64_map_find(&functions->indices, address & INT64_MAX);
    return index ? julia_word(reader, functions->codes + *index * 8) : 0;
}
