// Julia maps only so many stacks. Further tasks share their thread's, and are on no list, so they
// are sought in the collector's pages: all Tasks are in cells of one size.
#include "os/clock.h"
#include "runtimes/julia/tasks_internal.h"

enum {
    MANY_STACKS = 25000, // the limit is 30,000, but the kernel's on mappings may come first
    PAGE_SIZE = 16 << 10,
    FIRST_CELL = 8, // so that each value, after its tag, is aligned
    TAG_SIZE = 8,
    LARGEST_RECORD = 128,
    MOST_PAGES = 1 << 22,
    WALK_SHARE_DIVISOR = 150, // whole walks get this fraction of the time
};
#define QUIET_WALK_DELAY_NS (10 * NS_PER_S)

static uint32_t c_integer(struct julia_reader *reader, const char *name)
{
    return (uint32_t)julia_member(reader, julia_c_symbol(reader, name),
                                  (struct member){ .size = sizeof(uint32_t) });
}

static void find_layout(struct task_pages *pages, const struct module *module)
{
    static const char record[] = "_jl_gc_pagemeta_t";
    struct layouts *runtime = layouts_open(module);
    pages->record_size = layouts_member(runtime, record, "").size;
    pages->next = layouts_member(runtime, record, "next");
    pages->cell_size_member = layouts_member(runtime, record, "osize");
    pages->data = layouts_member(runtime, record, "data");
    layouts_close(runtime);
}

static uint64_t member_in(const uint8_t *record, struct member member)
{
    uint64_t value = 0;
    if (member.size <= sizeof value && member.offset <= LARGEST_RECORD - sizeof value)
        memcpy(&value, record + member.offset, member.size);
    return value;
}

// New pages are put at the head of a thread's list, so a walk can end at the first known one.
static void walk(struct julia_tasks *tasks, uint64_t address)
{
    struct task_pages *pages = &tasks->pages;
    uint8_t record[LARGEST_RECORD] = { 0 };
    while (pages->records.count < MOST_PAGES && address <= INT64_MAX &&
           !u64_map_find(&pages->records, address) &&
           julia_read(tasks->reader, address, record, MIN(pages->record_size, sizeof record))) {
        u64_map_slot(&pages->records, address);
        uint32_t size = (uint32_t)member_in(record, pages->cell_size_member);
        // The smallest size that fits is the one. There is a page of it for the first task.
        if (size >= TAG_SIZE + tasks->layout.size && size <= PAGE_SIZE / 2 &&
            (!pages->cell_size || size < pages->cell_size)) {
            pages->cell_size = size;
            pages->starts.len = 0;
        }
        if (size && size == pages->cell_size)
            vec_push(&pages->starts, member_in(record, pages->data));
        address = member_in(record, pages->next);
    }
}

static size_t cells_per_page(const struct task_pages *pages)
{
    return pages->cell_size ? (PAGE_SIZE - FIRST_CELL) / pages->cell_size : 0;
}

static void update(struct julia_tasks *tasks)
{
    struct task_pages *pages = &tasks->pages;
    int64_t now_ns = target_now_ns(tasks->memory.target);
    int64_t started_ns = tasks->memory.target->own_cpu_ns(tasks->memory.target);
    // A collection frees pages and reorders the rest. Nearly always it changes this number too.
    uint64_t live_bytes =
        julia_word(tasks->reader, julia_c_symbol(tasks->reader, "last_live_bytes"));
    bool is_whole = now_ns >= pages->next_whole_walk_ns +
                                  (live_bytes == pages->live_bytes ? QUIET_WALK_DELAY_NS : 0) ||
                    !pages->records.count;
    if (is_whole) {
        pages->live_bytes = live_bytes;
        u64_map_deinit(&pages->records);
        pages->records = (struct u64_map){ 0 };
        pages->starts.len = 0;
    }
    vec_for_each (thread, &tasks->threads)
        walk(tasks, julia_word(tasks->reader, thread->state + tasks->thread_layout.pages.offset));
    int64_t cost_ns = tasks->memory.target->own_cpu_ns(tasks->memory.target) - started_ns;
    if (c_integer(tasks->reader, "jl_gc_running"))
        pages->next_whole_walk_ns = 0;
    else if (is_whole)
        pages->next_whole_walk_ns = now_ns + cost_ns * WALK_SHARE_DIVISOR;
}

size_t task_pages_count_cells(struct julia_tasks *tasks)
{
    struct task_pages *pages = &tasks->pages;
    if (!pages->is_needed) {
        pages->is_needed = c_integer(tasks->reader, "num_stack_mappings") >= MANY_STACKS ||
                           c_integer(tasks->reader, "always_copy_stacks");
        if (pages->is_needed)
            find_layout(pages, tasks->runtime);
    }
    // While it sweeps, the collector holds the pages in lists of its own.
    if (pages->data.size && tasks->thread_layout.pages.size &&
        !c_integer(tasks->reader, "jl_gc_running"))
        update(tasks);
    return pages->starts.len * cells_per_page(pages);
}

uint64_t task_pages_cell(const struct task_pages *pages, size_t index)
{
    size_t per_page = MAX(cells_per_page(pages), 1);
    return pages->starts.items[index / per_page] + FIRST_CELL +
           index % per_page * pages->cell_size + TAG_SIZE;
}

void task_pages_deinit(struct task_pages *pages)
{
    vec_free(&pages->starts);
    u64_map_deinit(&pages->records);
}
