#include "record/binaries.h"

#include "base/strtab.h"
#include "base/text.h"
#include "runtimes/runtimes.h"
#include "symbols/elf/loaded_image.h"

struct binaries {
    struct target *target;
    struct arena arena;
    VEC(struct unwind_code *) codes;
    struct strtab keys;       // of files
    struct u64_map by_key;    // a key's id → code
    struct u64_map by_serial; // a JIT module's serial → code
    struct unwind_code *undescribed;
};

static struct unwind_code *add_code(struct binaries *binaries, struct module *module)
{
    static const struct unwind_tables no_tables;
    struct unwind_code *code = arena_alloc(&binaries->arena, sizeof *code);
    *code = (struct unwind_code){
        .tables = module ? module_unwind_tables(module) : &no_tables,
        .owner = module,
        .entry_point = module ? module_entry_point(module) : 0,
        .is_jit = !module || module_is_jit(module),
        .arena = &binaries->arena,
    };
    for (size_t i = 0; code->entry_point && !code->task_entry && runtimes_task_entry(i); i++)
        module_find_symbol(module, runtimes_task_entry(i), true, &code->task_entry);
    vec_push(&binaries->codes, code);
    return code;
}

struct binaries *binaries_create(struct target *target)
{
    struct binaries *binaries = xcalloc(1, sizeof *binaries);
    binaries->target = target;
    strtab_init(&binaries->keys);
    binaries->undescribed = add_code(binaries, NULL);
    return binaries;
}

void binaries_destroy(struct binaries *binaries)
{
    vec_for_each (code, &binaries->codes) {
        if (!(*code)->is_jit)
            module_destroy((*code)->owner);
        unwind_code_deinit(*code);
    }
    vec_free(&binaries->codes);
    strtab_deinit(&binaries->keys);
    u64_map_deinit(&binaries->by_key);
    u64_map_deinit(&binaries->by_serial);
    arena_deinit(&binaries->arena);
    free(binaries);
}

struct unwind_code *binaries_for_jit(struct binaries *binaries, struct module *module)
{
    if (!module)
        return binaries->undescribed;
    uint64_t *slot = u64_map_slot(&binaries->by_serial, module_serial(module));
    if (!*slot)
        *slot = (uintptr_t)add_code(binaries, module);
    return (struct unwind_code *)(uintptr_t)*slot;
}

static struct module *open_module(struct binaries *binaries, const struct map_event *map,
                                  const struct code_file *file)
{
    if (file->place == CODE_IN_IMAGE)
        return file->image.size ? module_open_image(file->image, file->path)
                                : module_unreadable(file->path, "the recorder has no copy of it");
    if (file->place == CODE_IN_FILE)
        return module_open_file(file->fd, file->path);
    struct process_memory memory = { binaries->target, map->event.pid };
    return module_from_process(memory, map->start, file->path, file->fd)
               ?: module_unreadable(
                      file->path,
                      "it is unreadable, or was removed or replaced before Auger could open it");
}

struct map_event *map_event_of(struct target *target, uint32_t pid, const struct maps_entry *entry)
{
    struct map_event *map = xmalloc(sizeof *map + strlen(entry->path) + 1);
    *map = (struct map_event){ { .kind = EVENT_MAP, .time_ns = target_now_ns(target), .pid = pid },
                               entry->start,
                               entry->limit,
                               entry->file_offset,
                               entry->inode,
                               entry->device_major,
                               entry->device_minor };
    memcpy(map->path, entry->path, strlen(entry->path) + 1);
    return map;
}

static struct unwind_code *known_code(struct binaries *binaries, const char *identity)
{
    return u64_map_pointer(&binaries->by_key, strtab_add(&binaries->keys, identity));
}

static struct unwind_code *add_file(struct binaries *binaries, struct module *module,
                                    const char *identity, uint32_t pid)
{
    AUTO_FREE char *root = binaries->target->foreign_root(binaries->target, pid);
    if (root)
        module_set_root(module, root);
    struct unwind_code *code = add_code(binaries, module);
    *u64_map_slot(&binaries->by_key, strtab_add(&binaries->keys, identity)) = (uintptr_t)code;
    return code;
}

struct unwind_code *binaries_for_map(struct binaries *binaries, const struct map_event *map)
{
    CLEANUP(code_file_deinit) struct code_file file;
    binaries->target->open_code(binaries->target, map, &file);
    if (file.place == CODE_ANONYMOUS)
        return NULL;
    return known_code(binaries, file.identity)
               ?: add_file(binaries, open_module(binaries, map, &file), file.identity,
                           map->event.pid);
}

// Unlike a mapping that runs, one that is merely suspected leaves nothing behind if it has no code.
static struct unwind_code *
code_of_suspect(struct binaries *binaries, uint32_t pid, const struct maps_entry *entry,
                void (*open_code)(struct target *, const struct map_event *, struct code_file *))
{
    AUTO_FREE struct map_event *map = map_event_of(binaries->target, pid, entry);
    CLEANUP(code_file_deinit) struct code_file file;
    open_code(binaries->target, map, &file);
    if (file.place != CODE_IN_FILE)
        return NULL;
    struct unwind_code *known = known_code(binaries, file.identity);
    if (known)
        return known;
    struct module *module = module_open_file(file.fd, file.path);
    if (module_unwind_tables(module)->code_count)
        return add_file(binaries, module, file.identity, pid);
    module_destroy(module);
    return NULL;
}

struct unwind_code *binaries_for_nameless(struct binaries *binaries, uint32_t pid,
                                          const struct maps_entry *entry)
{
    return code_of_suspect(binaries, pid, entry, binaries->target->open_nameless_code);
}

struct unwind_code *binaries_for_neighbour(struct binaries *binaries, uint32_t pid,
                                           const struct maps_entry *entry)
{
    return code_of_suspect(binaries, pid, entry, binaries->target->open_code);
}

struct unwind_code *binaries_for_image(struct binaries *binaries, struct process_memory memory,
                                       const struct maps_entry *header, uint64_t address)
{
    AUTO_FREE char *name = xstrdup(header->inode ? header->path : "[memory]");
    if (text_ends_with(name, " (deleted)"))
        *strrchr(name, ' ') = '\0';
    struct module *module = module_from_memory(memory, header->start, address, name);
    if (!module)
        return NULL;
    AUTO_FREE char *identity = xasprintf("image %s %s", name, module_build_id(module));
    struct unwind_code *known = known_code(binaries, identity);
    if (!known)
        return add_file(binaries, module, identity, memory.tid);
    module_destroy(module);
    return known;
}
