#include "features/cpu/call_sites.h"

#include "arch/system_call.h"
#include "base/text.h"

enum {
    LARGEST_SEARCHED_CODE = 16 << 20,
    STACK_BELOW = 12 << 10,
    STACK_ABOVE = 4 << 10,
};

static int by_rank(const void *a, const void *b)
{
    const struct call_site *left = a, *right = b;
    return COMPARE(left->rank, right->rank) ?: COMPARE(left->return_address, right->return_address);
}

static bool is_c_library(const struct module *module)
{
    static const char *const prefixes[] = { "libc.so", "libc-", "libpthread", "ld-musl" };
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
        if (text_starts_with(path_basename(module_path(module)), prefixes[i]))
            return true;
    return false;
}

static void list_range(struct call_sites *sites, const struct engine *engine,
                       const struct code_range *range)
{
    AUTO_VEC system_call_site_vec found = { 0 };
    for (size_t i = 0; i < range->code->tables->code_count; i++) {
        struct section code = range->code->tables->code[i];
        code.bytes.size = MIN(code.bytes.size, LARGEST_SEARCHED_CODE);
        code_find_system_calls(code, &found);
    }
    vec_for_each (call, &found) {
        int rank = engine->system_call_rank(call->number);
        if (rank < 0)
            continue;
        uint64_t function = site_at(range->code, call->return_address, false)->function_start;
        vec_push(&sites->all, (struct call_site){ rank, call->return_address + range->bias,
                                                  function + range->bias });
    }
}

// The program is mapped below its libraries. It makes its own calls if it is static, or is Go.
static void list_all(struct call_sites *sites, const struct engine *engine,
                     const struct address_space *space)
{
    const struct unwind_code *listed = NULL;
    vec_for_each (range, &space->ranges) {
        if (!range->code || range->code == listed || (listed && !is_c_library(range->code->owner)))
            continue;
        list_range(sites, engine, range);
        listed = range->code;
    }
    vec_sort(&sites->all, by_rank);
    sites->is_listed = true;
}

void call_sites_note_use(struct call_sites *sites, uint64_t return_address)
{
    size_t at = 0;
    while (at + 1 < ARRAY_LEN(sites->recent) && sites->recent[at] != return_address)
        at++;
    memmove(sites->recent + 1, sites->recent, at * sizeof *sites->recent);
    sites->recent[0] = return_address;
}

// The function that a word of the stack would be the return from, or 0.
static uint64_t callee_before(const struct address_space *space, uint64_t word)
{
    size_t before = vec_count_up_to(&space->ranges, start, word);
    const struct code_range *range = before ? &space->ranges.items[before - 1] : NULL;
    uint64_t callee = 0;
    if (!range || !range->code || word >= range->limit)
        return 0;
    enum call_kind kind =
        code_call_before(tables_code(range->code->tables), word - range->bias, &callee);
    callee += range->bias;
    if (kind == CALL_THROUGH_SLOT)
        return memory_read(space->memory, callee, &callee, sizeof callee) == sizeof callee ? callee
                                                                                           : 0;
    return kind == CALL_DIRECT ? callee : 0;
}

// During a long call, the stack holds the return from its wrapper, among those of earlier calls.
static void list_hints(const struct call_sites *sites, const struct address_space *space,
                       uint64_t sp, u64_vec *hints)
{
    uint64_t words[(STACK_BELOW + STACK_ABOVE) / sizeof(uint64_t)];
    size_t size =
        memory_read(space->memory, (sp - STACK_BELOW) & -sizeof *words, words, sizeof words);
    CLEANUP(u64_map_deinit) struct u64_map callees = { 0 };
    for (size_t i = 0; i < size / sizeof *words; i++)
        u64_map_slot(&callees, callee_before(space, arch_return_address(words[i])) >> 1);
    vec_for_each (site, &sites->all)
        if (site->function && u64_map_find(&callees, site->function >> 1))
            vec_push(hints, site->return_address);
}

static void add_return(struct kernel_watch *watch, uint64_t address)
{
    for (size_t i = 0; i < watch->return_count; i++)
        if (watch->returns[i] == address)
            return;
    if (address)
        watch->returns[watch->return_count++] = address;
}

// Every other turn goes to the likeliest hints.
static void add_hints(struct call_sites *sites, const struct address_space *space, uint64_t sp,
                      size_t most, struct kernel_watch *watch)
{
    AUTO_VEC u64_vec hints = { 0 };
    list_hints(sites, space, sp, &hints);
    size_t first = sites->turn % 2 ? (sites->turn + 1) / 2 : 0;
    for (size_t i = 0; i < hints.len && watch->return_count < most; i++)
        add_return(watch, hints.items[(first + i) % hints.len]);
    sites->turn++;
}

void call_sites_choose(struct call_sites *sites, const struct engine *engine,
                       const struct address_space *space, bool is_searching, uint64_t sp,
                       struct kernel_watch *watch)
{
    if (!sites->is_listed)
        list_all(sites, engine, space);
    // The longer a search lasts, the less the calls that took long before have to do with it.
    sites->misses = is_searching ? sites->misses + 1 : 0;
    size_t most_recent = sites->misses % 4 < 2 ? ARRAY_LEN(sites->recent) : 1;
    for (size_t i = 0; i < most_recent; i++)
        add_return(watch, sites->recent[i]);
    if (sp)
        add_hints(sites, space, sp, MOST_WATCHED_RETURNS - sites->turn % 2, watch);
    for (size_t i = 0; i < sites->all.len && watch->return_count < MOST_WATCHED_RETURNS; i++) {
        sites->next %= sites->all.len;
        add_return(watch, sites->all.items[sites->next++].return_address);
    }
}

void call_sites_deinit(struct call_sites *sites)
{
    vec_free(&sites->all);
}
