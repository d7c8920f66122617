#include "base/text.h"
#include "os/clock.h"
#include "symbols/jit/gdb.h"
#include "symbols/jit/perf_files.h"
#include "symbols/module_internal.h"

#define PERF_MAP_SEARCH_NS (25 * NS_PER_MS)
#define FINDER_RETRY_NS (50 * NS_PER_MS)

enum {
    MAX_WAITING = 4096,
    MAX_UNFOUND = 4096
};

// An address that was sampled before its code was announced.
struct waiting_address {
    uint64_t address;
    int64_t time_ns;
    struct module *pending;
};

struct jit_space {
    struct jit_store *store;
    uint32_t pid, reader_tid;
    int64_t start_ns, polled_ns, searched_ns;

    VEC(struct gdb_list) lists;
    struct jit_index objects, found, added;
    struct jit_file jitdump, perf_map;

    VEC(struct waiting_address) waiting;
    struct module *pending;  // for new waiting addresses
    struct u64_map is_asked; // the addresses of that module

    jit_finder *finder;
    void *finder_context;
    struct jit_code *lacking_image; // while the finder is asked for it
    struct u64_map
        unfound; // an address that the finder did not know, to when it may be asked again
};

struct jit_space *jit_space_create(struct jit_store *store, uint32_t pid, int64_t start_ns)
{
    struct jit_space *space = xcalloc(1, sizeof *space);
    space->store = store;
    space->pid = space->reader_tid = pid;
    space->start_ns = space->polled_ns = start_ns;
    jit_file_init(&space->jitdump);
    jit_file_init(&space->perf_map);
    return space;
}

struct jit_space *jit_space_fork(const struct jit_space *parent, uint32_t pid, int64_t start_ns)
{
    struct jit_space *space = jit_space_create(parent->store, pid, start_ns);
    vec_resize(&space->lists, parent->lists.len);
    for (size_t i = 0; i < parent->lists.len; i++)
        gdb_list_copy(&space->lists.items[i], &parent->lists.items[i]);
    jit_index_copy(&space->objects, &parent->objects);
    jit_index_copy(&space->found, &parent->found);
    jit_index_copy(&space->added, &parent->added);
    jit_index_copy(&space->jitdump.index, &parent->jitdump.index);
    jit_index_copy(&space->perf_map.index, &parent->perf_map.index);
    return space;
}

static void find_image_again(struct jit_space *space, struct jit_code *code, uint64_t address)
{
    space->lacking_image = code;
    if (space->finder)
        space->finder(space->finder_context, address);
    space->lacking_image = NULL;
}

static struct module *find_announced(struct jit_space *space, uint64_t address, int64_t time_ns)
{
    // The source that tells most goes first.
    const struct jit_index *indexes[] = { &space->objects, &space->found, &space->added,
                                          &space->jitdump.index, &space->perf_map.index };
    for (size_t i = 0; i < ARRAY_LEN(indexes); i++) {
        const struct jit_range *range = jit_index_find(indexes[i], address, time_ns);
        if (!range)
            continue;
        struct jit_code *code = range->code;
        struct module *module = jit_store_sampled(space->store, code, space->reader_tid);
        if (indexes[i] == &space->found && jit_store_wants_image(space->store, code))
            find_image_again(space, code, address);
        return module;
    }
    return NULL;
}

static void settle_waiting(struct jit_space *space)
{
    size_t kept = 0;
    vec_for_each (waiting, &space->waiting) {
        struct module *actual = find_announced(space, waiting->address, waiting->time_ns);
        if (actual)
            module_settle(waiting->pending, waiting->address, actual);
        else
            space->waiting.items[kept++] = *waiting;
    }
    // A pending module's address has one meaning for ever, so a settled one needs a successor.
    if (kept < space->waiting.len) {
        space->pending = NULL;
        u64_map_deinit(&space->is_asked);
    }
    space->waiting.len = kept;
}

static void poll_files(struct jit_space *space, int64_t since_ns)
{
    bool grew = jitdump_poll(&space->jitdump, space->store, since_ns);
    grew |= perf_map_poll(&space->perf_map, space->store, since_ns);
    if (grew)
        settle_waiting(space);
}

void jit_space_destroy(struct jit_space *space)
{
    if (!space)
        return;
    // A JIT flushes its files as it exits.
    if (space->waiting.len)
        poll_files(space, space->polled_ns);
    vec_for_each (list, &space->lists)
        gdb_list_deinit(list);
    vec_free(&space->lists);
    jit_store_release(space->store, &space->objects);
    jit_store_release(space->store, &space->found);
    jit_store_release(space->store, &space->added);
    jit_store_release(space->store, &space->jitdump.index);
    jit_store_release(space->store, &space->perf_map.index);
    u64_map_deinit(&space->unfound);
    jit_file_deinit(&space->jitdump);
    jit_file_deinit(&space->perf_map);
    vec_free(&space->waiting);
    u64_map_deinit(&space->is_asked);
    free(space);
}

void jit_space_read_through(struct jit_space *space, uint32_t tid)
{
    space->reader_tid = tid;
}

bool jit_space_note_path(struct jit_space *space, const char *path)
{
    if (!text_starts_with(path_basename(path), "jit-") || !text_ends_with(path, ".dump"))
        return false;
    jitdump_open(&space->jitdump, space->store, space->pid, path);
    return true;
}

void jit_space_note_module(struct jit_space *space, const struct module *module, uint64_t bias)
{
    struct gdb_list added;
    if (!gdb_list_init(&added, space->store, module, bias))
        return;
    vec_for_each (list, &space->lists)
        if (list->address == added.address)
            return;
    vec_push(&space->lists, added);
}

static void search_for_perf_map(struct jit_space *space, int64_t now_ns)
{
    space->searched_ns = now_ns;
    perf_map_open(&space->perf_map, space->store, space->pid, space->start_ns);
}

void jit_space_poll(struct jit_space *space)
{
    // What is new arrived at some time since the last look.
    int64_t now_ns = target_now_ns(space->store->target);
    int64_t since_ns = space->polled_ns + (now_ns - space->polled_ns) / 2;
    space->polled_ns = now_ns;
    struct process_memory memory = { space->store->target, space->reader_tid };
    vec_for_each (list, &space->lists)
        gdb_list_poll(list, space->store, memory, &space->objects, since_ns);
    if (now_ns - space->searched_ns >= PERF_MAP_SEARCH_NS)
        search_for_perf_map(space, now_ns);
    poll_files(space, since_ns);
}

static struct module *wait_for_announcement(struct jit_space *space, uint64_t address,
                                            int64_t time_ns)
{
    if ((space->jitdump.fd < 0 && space->perf_map.fd < 0) || address == UINT64_MAX)
        return NULL;
    if (u64_map_find(&space->is_asked, address))
        return space->pending;
    if (space->waiting.len >= MAX_WAITING)
        vec_splice(&space->waiting, 0, MAX_WAITING / 2, 0);
    if (!space->pending) {
        space->pending = module_create(MODULE_JIT_PENDING, JIT_MODULE_PATH);
        space->pending->build_id = xasprintf("pending-%u", space->pending->serial);
        jit_store_add_module(space->store, space->pending);
    }
    u64_map_slot(&space->is_asked, address);
    vec_push(&space->waiting, (struct waiting_address){ address, time_ns, space->pending });
    return space->pending;
}

static struct module *ask_finder(struct jit_space *space, uint64_t address, int64_t time_ns)
{
    const uint64_t *retry_ns = u64_map_find(&space->unfound, address & INT64_MAX);
    if (!space->finder || (retry_ns && time_ns < (int64_t)*retry_ns))
        return NULL;
    space->finder(space->finder_context, address);
    struct module *module = find_announced(space, address, time_ns);
    if (space->unfound.count >= MAX_UNFOUND)
        u64_map_deinit(&space->unfound);
    if (!module)
        *u64_map_slot(&space->unfound, address & INT64_MAX) = (uint64_t)(time_ns + FINDER_RETRY_NS);
    return module;
}

struct module *jit_space_find(struct jit_space *space, uint64_t address, int64_t time_ns)
{
    if (time_ns > space->polled_ns)
        jit_space_poll(space);
    struct module *module = find_announced(space, address, time_ns);
    if (!module && !space->perf_map.path && time_ns > space->searched_ns) {
        search_for_perf_map(space, target_now_ns(space->store->target));
        poll_files(space, space->start_ns);
        module = find_announced(space, address, time_ns);
    }
    module = module ? module : ask_finder(space, address, time_ns);
    return module ? module : wait_for_announcement(space, address, time_ns);
}

void jit_space_add(struct jit_space *space, const struct jit_function *function, int64_t time_ns)
{
    jit_index_add(&space->added, function->start, function->size, time_ns,
                  jit_store_add_function(space->store, function));
}

void jit_space_remove(struct jit_space *space, uint64_t address, int64_t time_ns)
{
    struct jit_range *range = jit_index_find(&space->added, address, time_ns);
    if (range && range->from_ns <= time_ns)
        range->until_ns = time_ns;
}

void jit_space_set_finder(struct jit_space *space, jit_finder *finder, void *context)
{
    space->finder = finder;
    space->finder_context = context;
}

void jit_space_add_object(struct jit_space *space, struct bytes image, const char *publisher)
{
    if (space->lacking_image) {
        jit_store_restore(space->store, space->lacking_image, image);
        return;
    }
    struct jit_code *code = jit_store_add_object(space->store, xmemdup(image.data, image.size),
                                                 image.size, 0, publisher);
    const struct module *module = jit_store_sampled(space->store, code, space->reader_tid);
    vec_for_each (section, &module->code)
        jit_index_add(&space->found, section->address, section->bytes.size, 0, code);
}

size_t jit_space_published_count(const struct jit_space *space)
{
    return space->objects.ranges.len;
}

void jit_space_published_range(const struct jit_space *space, size_t index, uint64_t *start,
                               uint64_t *limit)
{
    *start = space->objects.ranges.items[index].start;
    *limit = space->objects.ranges.items[index].limit;
}
