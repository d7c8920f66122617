#include "record/address_space.h"

static void insert_range(struct address_space *space, struct code_range added)
{
    size_t first = vec_count_up_to(&space->ranges, limit, added.start);
    size_t end = vec_count_up_to(&space->ranges, start, added.limit - 1);
    struct code_range pieces[3];
    size_t count = 0;
    if (first < end && space->ranges.items[first].start < added.start) {
        pieces[count] = space->ranges.items[first];
        pieces[count++].limit = added.start;
    }
    pieces[count++] = added;
    if (first < end && space->ranges.items[end - 1].limit > added.limit) {
        pieces[count] = space->ranges.items[end - 1];
        pieces[count++].start = added.limit;
    }
    if (first < end)
        walk_target_forget(&space->walked);
    vec_splice(&space->ranges, first, end - first, count);
    memcpy(space->ranges.items + first, pieces, count * sizeof *pieces);
}

// A file that is gone, or is no program, may be the huge pages that code was moved to.
static bool has_code(const struct code_range *range)
{
    return range->code && range->code->tables->code_count;
}

static bool find_code(struct walk_target *target, uint64_t address, struct code_range *range)
{
    struct address_space *space = (struct address_space *)target;
    size_t count = vec_count_up_to(&space->ranges, start, address);
    bool mapped = count && address < space->ranges.items[count - 1].limit;
    *range = mapped ? space->ranges.items[count - 1] : (struct code_range){ 0 };
    if (has_code(range))
        return true;
    struct module *module =
        range->code ? NULL : jit_space_find(space->jit, address, space->moment_ns);
    if (mapped && (!module || module_is_pending(module)) &&
        pathless_code_identify(&space->pathless, space->binaries, space->memory, address, range))
        insert_range(space, *range);
    else if (!range->code)
        *range = (struct code_range){ address, address + 1, 0,
                                      binaries_for_jit(space->binaries, module) };
    return mapped || module;
}

static size_t read_memory(struct walk_target *target, uint64_t address, void *out, size_t size)
{
    return memory_read(((struct address_space *)target)->memory, address, out, size);
}

static void init_empty(struct address_space *space, struct process_memory memory,
                       struct binaries *binaries)
{
    *space = (struct address_space){ .walked = { .find_code = find_code, .read = read_memory },
                                     .memory = memory,
                                     .binaries = binaries };
}

void address_space_init(struct address_space *space, struct process_memory memory,
                        struct binaries *binaries, struct jit_store *jit_store, int64_t time_ns)
{
    init_empty(space, memory, binaries);
    space->jit = jit_space_create(jit_store, memory.tid, time_ns);
}

void address_space_init_fork(struct address_space *space, const struct address_space *parent,
                             uint32_t pid, int64_t time_ns)
{
    init_empty(space, (struct process_memory){ parent->memory.target, pid }, parent->binaries);
    space->jit = jit_space_fork(parent->jit, pid, time_ns);
    pathless_code_init_copy(&space->pathless, &parent->pathless);
    space->maybe_stale = parent->maybe_stale;
    vec_append(&space->ranges, parent->ranges.items, parent->ranges.len);
}

void address_space_deinit(struct address_space *space)
{
    jit_space_destroy(space->jit);
    vec_free(&space->ranges);
    pathless_code_deinit(&space->pathless);
}

void address_space_read_through(struct address_space *space, uint32_t tid)
{
    space->memory.tid = tid;
    jit_space_read_through(space->jit, tid);
}

static void note_pathless_mapping(struct address_space *space, const struct code_range *added)
{
    pathless_code_note_mapping(&space->pathless, added->start);
    size_t end = vec_count_up_to(&space->ranges, start, added->limit - 1);
    for (size_t i = vec_count_up_to(&space->ranges, limit, added->start); i < end; i++)
        if (has_code(&space->ranges.items[i]))
            pathless_code_note_displaced(&space->pathless, space->ranges.items[i]);
}

struct module *address_space_map(struct address_space *space, const struct map_event *map,
                                 uint64_t *bias)
{
    if (map->start >= map->limit || jit_space_note_path(space->jit, map->path))
        return NULL;
    struct unwind_code *code = binaries_for_map(space->binaries, map);
    struct module *module = code ? code->owner : NULL;
    *bias = module ? module_load_bias(module, map->start, map->file_offset) : 0;
    if (module)
        jit_space_note_module(space->jit, module, *bias);
    struct code_range added = { map->start, map->limit, *bias, code };
    if (!has_code(&added))
        note_pathless_mapping(space, &added);
    insert_range(space, added);
    return module;
}

struct walk_target *address_space_at(struct address_space *space, int64_t time_ns)
{
    // One reading covers every sample taken before it.
    if (time_ns >= space->polled_ns) {
        space->polled_ns = target_now_ns(space->memory.target);
        jit_space_poll(space->jit);
    }
    space->moment_ns = time_ns;
    return &space->walked;
}
