#include "symbols/jit/store.h"

#include "symbols/module_internal.h"

// Code that has just been published is the likeliest to be sampled just before its process exits,
// when it is too late to read. So the newest is held, up to these budgets.
enum {
    IMAGE_BUDGET = 24 << 20,
    FUNCTION_CODE_BUDGET = 24 << 20,
    MOST_FINDINGS = 16,
};

struct jit_store *jit_store_create(struct target *target)
{
    struct jit_store *store = xcalloc(1, sizeof *store);
    store->target = target;
    strtab_init(&store->strings);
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
    strtab_deinit(&store->strings);
    vec_free(&store->findings);
    u64_map_deinit(&store->descriptors);
    free(store);
}

const char *jit_store_intern(struct jit_store *store, const char *text)
{
    return strtab_text(&store->strings, strtab_add(&store->strings, text));
}

void jit_store_report(struct jit_store *store, struct finding finding)
{
    if (store->findings.len >= MOST_FINDINGS)
        return;
    finding.subject = jit_store_intern(store, finding.subject);
    finding.detail = jit_store_intern(store, finding.detail);
    vec_for_each (known, &store->findings)
        if (known->kind == finding.kind && known->subject == finding.subject &&
            known->detail == finding.detail)
            return;
    vec_push(&store->findings, finding);
}

bool jit_store_take_finding(struct jit_store *store, struct finding *finding)
{
    if (store->findings_taken == store->findings.len)
        return false;
    *finding = store->findings.items[store->findings_taken++];
    return true;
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
