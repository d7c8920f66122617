#include "symbols/jit/gdb.h"

#include "os/clock.h"
#include "symbols/module_internal.h"

#include <inttypes.h>

// An entry that is freed and replaced in the same memory leaves the descriptor as it was.
// Looking for that reads the newest object again, so it is done less often for a large one.
#define RECHECK_NS (10 * NS_PER_MS)
#define RECHECK_NS_PER_BYTE 50

enum {
    MAX_OBJECT_BYTES = 256 << 20,
};

static const struct finding_kind unusable_object = {
    "jit-object-unusable", SEVERITY_WARNING,
    "Some JIT code of process {subject} has no names, because the object file that describes it is "
    "unusable: {detail}."
};

struct gdb_entry {
    uint64_t next, previous, image_address, image_size;
};

struct new_entry {
    uint64_t address;
    struct gdb_entry entry;
};

typedef VEC(struct new_entry) entry_vec;

bool gdb_list_init(struct gdb_list *list, struct jit_store *store, const struct module *module,
                   uint64_t bias)
{
    const uint64_t *cached = u64_map_find(&store->descriptors, module_serial(module));
    uint64_t address = cached ? *cached : 0;
    if (!cached) {
        // A program that links its JIT statically need not export the descriptor, nor need a DLL.
        module_find_symbol(module, "__jit_debug_descriptor",
                           module->pe || module_is_program(module), &address);
        *u64_map_slot(&store->descriptors, module_serial(module)) = address;
    }
    if (!address)
        return false;
    *list = (struct gdb_list){ .address = address + bias,
                               .publisher = jit_store_intern(store, module_path(module)) };
    return true;
}

void gdb_list_copy(struct gdb_list *into, const struct gdb_list *from)
{
    *into = *from;
    if (from->known.entries)
        into->known.entries =
            xmemdup(from->known.entries, (from->known.mask + 1) * sizeof *from->known.entries);
}

void gdb_list_deinit(struct gdb_list *list)
{
    u64_map_deinit(&list->known);
}

static uint8_t *read_image(struct process_memory memory, const struct gdb_entry *entry)
{
    if (entry->image_size > MAX_OBJECT_BYTES)
        return NULL;
    uint8_t *image = xmalloc(entry->image_size + 1);
    image[entry->image_size] = 0;
    if (memory_read(memory, entry->image_address, image, entry->image_size) == entry->image_size)
        return image;
    free(image);
    return NULL;
}

// A JIT that frees code may put a new entry, and a new object, exactly where old ones were.
static bool is_known(const struct gdb_list *list, struct process_memory memory,
                     const struct new_entry *found)
{
    const struct jit_code *code = u64_map_pointer(&list->known, found->address);
    if (!code || code->image_address != found->entry.image_address ||
        code->image_size != found->entry.image_size)
        return false;
    AUTO_FREE uint8_t *image = read_image(memory, &found->entry);
    return !image || hash_bytes(image, code->image_size) == code->image_hash;
}

// JITs add at the front, so the walk ends at the first known entry. The process runs on
// meanwhile: false means that the list changed underfoot, and the walk must be repeated.
static bool find_new_entries(const struct gdb_list *list, struct process_memory memory,
                             uint64_t first, entry_vec *entries)
{
    struct u64_map visited = { 0 };
    struct new_entry found = { .address = first };
    bool is_whole = true;
    for (; found.address; found.address = found.entry.next) {
        is_whole = memory_read(memory, found.address, &found.entry, sizeof found.entry) ==
                       sizeof found.entry &&
                   !(*u64_map_slot(&visited, found.address))++;
        if (!is_whole || is_known(list, memory, &found))
            break;
        vec_push(entries, found);
    }
    u64_map_deinit(&visited);
    return is_whole;
}

static bool is_still_listed(struct process_memory memory, const struct new_entry *found)
{
    struct gdb_entry now;
    return memory_read(memory, found->address, &now, sizeof now) == sizeof now &&
           now.image_address == found->entry.image_address &&
           now.image_size == found->entry.image_size;
}

static void add_object(struct gdb_list *list, struct jit_store *store, struct process_memory memory,
                       const struct new_entry *found, struct jit_index *index, int64_t since_ns)
{
    uint8_t *image = read_image(memory, &found->entry);
    struct elf_file elf = { .file = { .data = image,
                                      .size = image ? found->entry.image_size : 0 } };
    const char *problem = elf_parse(&elf);
    AUTO_VEC section_vec sections = { 0 };
    jit_object_code_sections(&elf, &sections);
    elf.file = (struct mapped_file){ 0 };
    elf_deinit(&elf);

    if (problem && is_still_listed(memory, found)) {
        AUTO_FREE char *process = xasprintf("%" PRIu32, memory.tid);
        jit_store_report(store,
                         (struct finding){ .kind = &unusable_object,
                                           .subject = process,
                                           .detail = image ? problem : "it cannot be read" });
    }
    if (!image)
        return;
    struct jit_code *code = jit_store_add_object(store, image, found->entry.image_size,
                                                 found->entry.image_address, list->publisher);
    *u64_map_slot(&list->known, found->address) = (uintptr_t)code;
    vec_for_each (section, &sections)
        jit_index_add(index, section->address, section->bytes.size, since_ns, code);
}

void gdb_list_poll(struct gdb_list *list, struct jit_store *store, struct process_memory memory,
                   struct jit_index *index, int64_t since_ns)
{
    struct gdb_descriptor now;
    if (memory_read(memory, list->address, &now, sizeof now) != sizeof now || now.version != 1 ||
        !now.first_entry)
        return;
    const struct jit_code *newest = u64_map_pointer(&list->known, now.first_entry);
    int64_t interval_ns =
        RECHECK_NS + (newest ? (int64_t)newest->image_size * RECHECK_NS_PER_BYTE : 0);
    if (memcmp(&now, &list->last_seen, sizeof now) == 0 && since_ns - list->walked_ns < interval_ns)
        return;
    list->walked_ns = since_ns;
    AUTO_VEC entry_vec entries = { 0 };
    // A list that stays broken is walked twice, and then used as far as it goes.
    bool is_whole = find_new_entries(list, memory, now.first_entry, &entries);
    if (!is_whole && !list->is_retrying) {
        list->is_retrying = true;
        return;
    }
    list->is_retrying = false;
    list->last_seen = now;
    for (size_t i = entries.len; i-- > 0;)
        add_object(list, store, memory, &entries.items[i], index, since_ns);
}
