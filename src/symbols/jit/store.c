#include "symbols/jit/store.h"

#include "symbols/module_internal.h"

#include <stdarg.h>
#include <stdio.h>

// Code that has just been published is the likeliest to be sampled just before its process exits,
// when it is too late to read. So the newest is held, up to these budgets.
enum {
    IMAGE_BUDGET = 24 << 20,
    FUNCTION_CODE_BUDGET = 24 << 20,
    MAX_WARNINGS = 16,
};

struct jit_store *jit_store_create(struct target *target)
{
    struct jit_store *store = xcalloc(1, sizeof *store);
    store->target = target;
    strtab_init(&store->publishers);
    strtab_init(&store->warnings);
    return store;
}

void jit_store_destroy(struct jit_store *store)
{
    if (!store)
        return;
    vec_for_each (code, &store->code) {
        module_destroy((*code)->module);
        free((*code)->image);
    }
    vec_free(&store->code);
    arena_deinit(&store->arena);
    strtab_deinit(&store->publishers);
    strtab_deinit(&store->warnings);
    u64_map_deinit(&store->descriptors);
    free(store);
}

void jit_store_warn(struct jit_store *store, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (store->warnings.texts.len <= MAX_WARNINGS)
        strtab_add(&store->warnings, text);
}

char *jit_store_take_warning(struct jit_store *store)
{
    if (store->warnings_taken + 1 >= store->warnings.texts.len)
        return NULL;
    return xstrdup(strtab_text(&store->warnings, (str_id)++store->warnings_taken));
}

static struct jit_code *add_code(struct jit_store *store, struct jit_code code)
{
    vec_push(&store->code, arena_copy(&store->arena, &code, sizeof code));
    return vec_last(&store->code);
}

static void drop_image(struct jit_store *store, struct jit_code *code)
{
    if (code->image)
        store->image_bytes -= code->image_size;
    free(code->image);
    code->image = NULL;
}

struct jit_code *jit_store_add_object(struct jit_store *store, uint8_t *image, uint64_t size,
                                      uint64_t address, const char *publisher)
{
    while (store->image_bytes > IMAGE_BUDGET)
        drop_image(store, store->code.items[store->oldest_image++]);
    store->image_bytes += size;
    return add_code(store, (struct jit_code){ .image = image,
                                              .image_address = address,
                                              .image_size = size,
                                              .image_hash = hash_bytes(image, size),
                                              .publisher = publisher });
}

struct jit_code *jit_store_add_module(struct jit_store *store, struct module *module)
{
    return add_code(store, (struct jit_code){ .module = module });
}

struct jit_code *jit_store_add_function(struct jit_store *store,
                                        const struct jit_function *function)
{
    struct jit_function kept = *function;
    if (kept.code.size > FUNCTION_CODE_BUDGET - store->function_bytes)
        kept.code = (struct bytes){ 0 };
    store->function_bytes += kept.code.size;
    return jit_store_add_module(store, module_from_jit_function(&kept));
}

static struct module *open_object(struct jit_store *store, struct jit_code *code,
                                  struct process_memory memory)
{
    size_t size = code->image_size;
    AUTO_FREE uint8_t *again = code->image ? NULL : xmalloc(size);
    if (again && (memory_read(memory, code->image_address, again, size) != size ||
                  hash_bytes(again, size) != code->image_hash)) {
        struct module *lost = module_create(MODULE_JIT_OBJECT, JIT_MODULE_PATH);
        lost->problem = xstrdup("it was gone before it could be read");
        return lost;
    }
    struct bytes image = { again ? again : code->image, size };
    struct module *module = module_from_jit_object(image, memory, code->publisher);
    drop_image(store, code);
    return module;
}

struct module *jit_store_sampled(struct jit_store *store, struct jit_code *code, uint32_t pid)
{
    if (code->is_sampled)
        return code->module;
    code->is_sampled = true;
    struct process_memory memory = { store->target, pid };
    if (code->module)
        module_read_jit_code(code->module, memory);
    else
        code->module = open_object(store, code, memory);
    return code->module;
}
