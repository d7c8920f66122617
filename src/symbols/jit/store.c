#include "symbols/jit/store.h"

#include "symbols/module_internal.h"

// Code that has just been published is the likeliest to be sampled just before its process exits,
// when it is too late to read. So the newest is held, up to these budgets.
enum {
    IMAGE_BUDGET = 24 << 20,
    FUNCTION_CODE_BUDGET = 24 << 20,
};

// A sampled object needs its image only to name a new address, and to have its code saved. Past
// this budget the coldest lose theirs, until they are sampled again.
enum {
    SAMPLED_IMAGE_BUDGET = 32 << 20,
    MOST_FINDINGS = 16,
};

static void leave_list(struct jit_code *code)
{
    struct code_list *list = code->list;
    *(code->older ? &code->older->newer : &list->oldest) = code->newer;
    *(code->newer ? &code->newer->older : &list->newest) = code->older;
    list->image_bytes -= code->image_size;
}

// Makes it the newest of that list.
static void move_to(struct code_list *list, struct jit_code *code)
{
    if (code->list)
        leave_list(code);
    code->list = list;
    code->older = list->newest;
    code->newer = NULL;
    *(list->newest ? &list->newest->newer : &list->oldest) = code;
    list->newest = code;
    list->image_bytes += code->image_size;
}

static void destroy_code(struct jit_code *code)
{
    module_destroy(code->module);
    free(code->image);
    free(code);
}

static void destroy_list(const struct code_list *list)
{
    for (struct jit_code *code = list->oldest, *next; code; code = next) {
        next = code->newer;
        destroy_code(code);
    }
}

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
    destroy_list(&store->announced);
    destroy_list(&store->sampled);
    destroy_list(&store->imageless);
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

static struct jit_code *add_code(struct code_list *list, struct jit_code fields)
{
    struct jit_code *code = xmemdup(&fields, sizeof fields);
    move_to(list, code);
    return code;
}

static void drop_image(struct jit_store *store, struct jit_code *code)
{
    free(code->image);
    code->image = NULL;
    if (code->module)
        module_set_image(code->module, (struct bytes){ 0 });
    move_to(&store->imageless, code);
}

struct jit_code *jit_store_add_object(struct jit_store *store, uint8_t *image, uint64_t size,
                                      uint64_t address, const char *publisher)
{
    while (store->announced.image_bytes > IMAGE_BUDGET)
        drop_image(store, store->announced.oldest);
    return add_code(&store->announced, (struct jit_code){ .image = image,
                                                          .image_address = address,
                                                          .image_size = size,
                                                          .image_hash = hash_bytes(image, size),
                                                          .publisher = publisher });
}

struct jit_code *jit_store_add_module(struct jit_store *store, struct module *module)
{
    return add_code(&store->imageless, (struct jit_code){ .module = module });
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

// Goes round the others at most once, so that none loses its image just after a sample.
static void hold_sampled_image(struct jit_store *store, struct jit_code *code)
{
    struct code_list *sampled = &store->sampled;
    move_to(sampled, code);
    while (sampled->image_bytes > SAMPLED_IMAGE_BUDGET && sampled->oldest != code) {
        struct jit_code *oldest = sampled->oldest;
        if (oldest->heat)
            move_to(sampled, oldest);
        else
            drop_image(store, oldest);
        oldest->heat /= 2;
    }
}

static bool is_image_of(const struct jit_code *code, struct bytes image)
{
    return image.size == code->image_size && hash_bytes(image.data, image.size) == code->image_hash;
}

static struct bytes read_image_again(const struct jit_code *code, struct process_memory memory,
                                     buffer *out)
{
    vec_reserve(out, code->image_size);
    out->len = memory_read(memory, code->image_address, out->items, code->image_size);
    return buffer_bytes(out);
}

static void open_object(struct jit_store *store, struct jit_code *code,
                        struct process_memory memory)
{
    AUTO_VEC buffer again = { 0 };
    struct bytes image = code->image ? (struct bytes){ code->image, code->image_size }
                                     : read_image_again(code, memory, &again);
    if (!code->image && !is_image_of(code, image)) {
        code->module = module_create(MODULE_JIT_OBJECT, JIT_MODULE_PATH);
        code->module->problem = xstrdup(JIT_OBJECT_GONE);
        code->is_lost = true;
        return;
    }
    code->module = module_from_jit_object(image, memory, code->publisher);
    free(code->image);
    code->image = NULL;
    hold_sampled_image(store, code);
}

bool jit_store_wants_image(const struct jit_store *store, const struct jit_code *code)
{
    bool is_power_of_two = !(code->heat & (code->heat - 1));
    return code->list == &store->imageless && code->image_size && !code->is_lost && is_power_of_two;
}

bool jit_store_restore(struct jit_store *store, struct jit_code *code, struct bytes image)
{
    if (!is_image_of(code, image))
        return false;
    module_set_image(code->module, image);
    hold_sampled_image(store, code);
    return true;
}

struct module *jit_store_sampled(struct jit_store *store, struct jit_code *code, uint32_t pid)
{
    struct process_memory memory = { store->target, pid };
    code->heat++;
    if (!code->module) {
        open_object(store, code, memory);
    } else if (!code->is_sampled) {
        module_read_jit_code(code->module, memory);
    } else if (code->image_address && jit_store_wants_image(store, code)) {
        AUTO_VEC buffer again = { 0 };
        jit_store_restore(store, code, read_image_again(code, memory, &again));
    }
    code->is_sampled = true;
    return code->module;
}

void jit_store_release(struct jit_store *store, struct jit_index *index)
{
    vec_for_each (range, &index->ranges) {
        struct jit_code *code = range->code;
        if (--code->range_count || code->is_sampled)
            continue;
        store->function_bytes -= code->module ? code->module->function.code.size : 0;
        leave_list(code);
        destroy_code(code);
    }
    jit_index_deinit(index);
}
