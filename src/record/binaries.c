#include "record/binaries.h"

#include "base/strtab.h"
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

struct unwind_code *binaries_for_map(struct binaries *binaries, const struct map_event *map)
{
    CLEANUP(code_file_deinit) struct code_file file;
    binaries->target->open_code(binaries->target, map, &file);
    if (file.place == CODE_ANONYMOUS)
        return NULL;
    uint64_t *slot = u64_map_slot(&binaries->by_key, strtab_add(&binaries->keys, file.identity));
    if (!*slot) {
        struct module *module = open_module(binaries, map, &file);
        AUTO_FREE char *root = binaries->target->foreign_root(binaries->target, map->event.pid);
        if (root)
            module_set_root(module, root);
        *slot = (uintptr_t)add_code(binaries, module);
    }
    return (struct unwind_code *)(uintptr_t)*slot;
}
