#include "runtimes/julia/threads.h"

#include "arch/thread_state.h"

enum {
    MOST_THREADS = INT16_MAX
};

// Members move between versions, so each has the paths that it is known by.
static struct member first_member(struct layouts *runtime, const char *path, const char *older)
{
    struct member member = layouts_member(runtime, "_jl_tls_states_t", path);
    return member.size || !older ? member : layouts_member(runtime, "_jl_tls_states_t", older);
}

struct julia_thread_layout julia_thread_layout_of(struct layouts *runtime)
{
    struct julia_thread_layout layout = {
        .gc_state = first_member(runtime, "gc_state", NULL),
        .root_task = first_member(runtime, "root_task", NULL),
        .current_task = first_member(runtime, "current_task", NULL),
        .stack_base = first_member(runtime, "stackbase", NULL),
        .system_id = first_member(runtime, "system_id", NULL),
        .pages = first_member(runtime, "gc_tls.page_metadata_allocd", "page_metadata_allocd"),
    };
    static const char *const heaps[] = { "gc_tls_common.heap", "gc_tls.heap", "heap" };
    for (size_t i = 0; i < ARRAY_LEN(heaps) && !layout.live_tasks.items.size; i++) {
        AUTO_FREE char *length = xasprintf("%s.live_tasks.len", heaps[i]);
        AUTO_FREE char *items = xasprintf("%s.live_tasks.items", heaps[i]);
        layout.live_tasks = (struct julia_list_layout){ first_member(runtime, length, NULL),
                                                        first_member(runtime, items, NULL) };
    }
    layout.is_known = layout.gc_state.size && layout.root_task.size && layout.system_id.size &&
                      layout.live_tasks.items.size;
    return layout;
}

uint64_t julia_member(struct julia_reader *reader, uint64_t address, struct member member)
{
    uint64_t value = 0;
    bool is_read = member.size <= sizeof value &&
                   julia_read(reader, address + member.offset, &value, member.size);
    return is_read ? value : 0;
}

static bool is_listed(const julia_thread_vec *threads, uint32_t index)
{
    size_t before = vec_count_up_to(threads, index, index);
    return before && threads->items[before - 1].index == index;
}

void julia_threads_update(struct julia_reader *reader, const struct julia_thread_layout *layout,
                          julia_thread_vec *threads)
{
    uint32_t count = 0;
    if (!layout->is_known ||
        !julia_read(reader, julia_c_symbol(reader, "jl_n_threads"), &count, sizeof count) ||
        count <= threads->len || count > MOST_THREADS)
        return;
    uint64_t table = julia_word(reader, julia_c_symbol(reader, "jl_all_tls_states"));
    for (uint32_t index = 0; index < count; index++) {
        if (is_listed(threads, index))
            continue;
        struct julia_thread thread = { .index = index };
        thread.state = julia_word(reader, table + index * sizeof(uint64_t));
        thread.system_id = julia_member(reader, thread.state, layout->system_id);
        // A thread enters the table before it is set up, and its first task comes last.
        if (!julia_member(reader, thread.state, layout->root_task) ||
            !julia_read(reader, thread.system_id + thread_id_offset, &thread.tid,
                        sizeof thread.tid))
            continue;
        size_t place = vec_count_up_to(threads, index, index);
        vec_splice(threads, place, 0, 1);
        threads->items[place] = thread;
    }
}
