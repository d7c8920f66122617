// Each thread lists the tasks that got a stack from it, and keeps the ended ones there until a
// collection. A task that is on no thread has its registers in a jmp_buf, and its stack either in
// place or, once Julia has run out of stacks, copied into a buffer:
//
//      in place                          copied
//      +--------+ stack + stack_size     +--------+ the thread's stack_base     +--------+
//      | frames |                        | frames |                       --->  | frames |
//      +--------+ sp                     +--------+ stack_base - copied_size    +--------+ stack
//      |        |
//      +--------+ stack
#include "base/text.h"
#include "os/clock.h"
#include "runtimes/julia/modules.h"
#include "runtimes/julia/tasks_internal.h"

enum {
    LONGEST_LIST = 1 << 24,
    LARGEST_STACK_COPY = 1 << 20,
    LARGEST_SWITCH_FRAME = 1024, // below the registers that are saved in it
    TAG_SIZE = 8,
    GC_BITS = 15,
    STATE_RUNNABLE = 0,
    GC_STATE_UNSAFE = 0, // the thread may touch objects, so a collection must wait for it
};

static struct member task_member(struct layouts *runtime, const char *path, const char *older)
{
    struct member member = layouts_member(runtime, "_jl_task_t", path);
    return member.size || !older ? member : layouts_member(runtime, "_jl_task_t", older);
}

static bool find_layouts(struct julia_tasks *tasks)
{
    // There a thread is known by a handle, and a task saves its registers in another way.
    if (text_ends_with(module_path(tasks->runtime), ".dll")) {
        tasks->source.obstacle = "reading them is not ported to Windows";
        return false;
    }
    if (pointer_guard_symbol && !tasks->guard_address) {
        tasks->source.obstacle = "its C library saves registers in an unknown way";
        return false;
    }
    struct layouts *runtime = layouts_open(tasks->runtime);
    tasks->thread_layout = julia_thread_layout_of(runtime);
    struct task_layout *layout = &tasks->layout;
    *layout = (struct task_layout){ .size = task_member(runtime, "", NULL).size,
                                    .state = task_member(runtime, "_state", NULL),
                                    .queue = task_member(runtime, "queue", NULL),
                                    .thread_index = task_member(runtime, "tid", NULL),
                                    .thread = task_member(runtime, "ptls", NULL),
                                    .handler = task_member(runtime, "eh", NULL),
                                    .context = task_member(runtime, "ctx.ctx", NULL),
                                    .stack = task_member(runtime, "ctx.stkbuf", "stkbuf"),
                                    .stack_size = task_member(runtime, "ctx.bufsz", "bufsz") };
    layout->is_context_inline = layout->context.size >= sizeof(struct jump_buffer);
    layouts_close(runtime);
    const struct member needed[] = { layout->state,  layout->queue,     layout->thread_index,
                                     layout->thread, layout->handler,   layout->context,
                                     layout->stack,  layout->stack_size };
    bool is_known = tasks->thread_layout.is_known && layout->size <= LARGEST_TASK &&
                    julia_c_symbol(tasks->reader, "jl_all_tls_states");
    for (size_t i = 0; i < ARRAY_LEN(needed); i++)
        is_known &= needed[i].size && needed[i].offset + needed[i].size <= layout->size;
    if (!is_known)
        tasks->source.obstacle = runtime ? "this version of Julia keeps them in an unknown way"
                                         : "its libjulia-internal has no debug information";
    return is_known;
}

static bool start(struct julia_tasks *tasks)
{
    if (tasks->source.obstacle || julia_reader_start(tasks->reader) == JULIA_ABSENT)
        return false;
    tasks->has_layouts = tasks->has_layouts || find_layouts(tasks);
    julia_threads_update(tasks->reader, &tasks->thread_layout, &tasks->threads);
    if (!tasks->has_layouts || !tasks->threads.len)
        return false;
    if (!tasks->nothing) {
        const struct julia_thread *first = &tasks->threads.items[0];
        uint64_t root = julia_member(tasks->reader, first->state, tasks->thread_layout.root_task);
        tasks->task_tag = julia_word(tasks->reader, root - TAG_SIZE) & ~(uint64_t)GC_BITS;
        tasks->pointer_guard = julia_word(
            tasks->reader, tasks->guard_address ?: first->system_id + pointer_guard_offset);
        tasks->nothing = julia_word(tasks->reader, julia_c_symbol(tasks->reader, "jl_nothing"));
    }
    return tasks->nothing;
}

static size_t count_slots(struct task_source *source)
{
    struct julia_tasks *tasks = (struct julia_tasks *)source;
    const struct julia_thread_layout *layout = &tasks->thread_layout;
    if (!start(tasks))
        return 0;
    vec_resize(&tasks->lists, tasks->threads.len);
    size_t slots = 0;
    for (size_t i = 0; i < tasks->lists.len; i++) {
        uint64_t state = tasks->threads.items[i].state;
        struct task_list *list = &tasks->lists.items[i];
        uint64_t length = julia_member(tasks->reader, state, layout->live_tasks.length);
        list->first_slot = slots;
        list->items = length ? julia_member(tasks->reader, state, layout->live_tasks.items) : 0;
        list->root_task = list->root_task ?: julia_member(tasks->reader, state, layout->root_task);
        slots += 1 + MIN(length, LONGEST_LIST);
    }
    tasks->first_page_slot = slots;
    tasks->list_window.size = tasks->cell_window.size = 0;
    return slots + task_pages_count_cells(tasks);
}

static uint64_t member_in(const uint8_t *bytes, struct member member)
{
    uint64_t value = 0;
    memcpy(&value, bytes + member.offset, MIN(member.size, sizeof value));
    return value;
}

// Without a window it is a plain read.
static bool read_ahead(struct julia_reader *reader, struct window *window, uint64_t address,
                       void *out, size_t size)
{
    if (!window)
        return julia_read(reader, address, out, size);
    if (size > window->size || address - window->start > window->size - size) {
        window->start = address;
        window->size = julia_read_some(reader, address, window->bytes, sizeof window->bytes);
    }
    if (size > window->size)
        return false;
    memcpy(out, window->bytes + (address - window->start), size);
    return true;
}

static bool read_fields(struct julia_tasks *tasks, struct window *window, uint64_t id,
                        struct task_fields *fields)
{
    const struct task_layout *layout = &tasks->layout;
    struct {
        uint64_t tag;
        uint8_t bytes[LARGEST_TASK + sizeof(uint64_t)];
    } task;
    if (!read_ahead(tasks->reader, window, id - TAG_SIZE, &task, TAG_SIZE + layout->size) ||
        (task.tag & ~(uint64_t)GC_BITS) != tasks->task_tag)
        return false;
    // Two bit-fields follow the stack's size: the copied size, and in the top bit `started`.
    struct member bits = { layout->stack_size.offset + layout->stack_size.size, sizeof(uint32_t) };
    uint32_t flags = (uint32_t)member_in(task.bytes, bits);
    uint64_t queue = member_in(task.bytes, layout->queue);
    *fields = (struct task_fields){
        .queue = queue == tasks->nothing ? 0 : queue,
        .thread = member_in(task.bytes, layout->thread),
        .handler = member_in(task.bytes, layout->handler),
        .context = member_in(task.bytes, layout->context),
        .stack = member_in(task.bytes, layout->stack),
        .stack_size = member_in(task.bytes, layout->stack_size),
        .copied_size = flags & INT32_MAX,
        .thread_index = (int16_t)member_in(task.bytes, layout->thread_index),
        .is_first = tasks->lists.len && id == tasks->lists.items[0].root_task,
    };
    if (layout->is_context_inline)
        memcpy(&fields->saved, task.bytes + layout->context.offset, sizeof fields->saved);
    return flags >> 31 && member_in(task.bytes, layout->state) == STATE_RUNNABLE;
}

bool julia_task_fields(struct julia_tasks *tasks, uint64_t id, struct task_fields *fields)
{
    return read_fields(tasks, NULL, id, fields);
}

static uint64_t stack_base_of(struct julia_tasks *tasks, int thread_index)
{
    size_t count = vec_count_up_to(&tasks->threads, index, (uint32_t)thread_index);
    if (!count || count > tasks->lists.len)
        return 0;
    struct task_list *list = &tasks->lists.items[count - 1];
    list->stack_base = list->stack_base
                           ?: julia_member(tasks->reader, tasks->threads.items[count - 1].state,
                                           tasks->thread_layout.stack_base);
    return list->stack_base;
}

const struct snapshot *julia_task_snapshot(struct julia_tasks *tasks,
                                           const struct task_fields *fields, size_t most)
{
    // The stack ran from `bottom` to `top`, and what was at `bottom` is now at `fields->stack`.
    uint64_t top = fields->copied_size ? stack_base_of(tasks, fields->thread_index)
                                       : fields->stack + fields->stack_size;
    uint64_t bottom = fields->copied_size ? top - fields->copied_size : fields->stack;
    uint64_t shift = fields->stack - bottom;
    struct jump_buffer saved = fields->saved;
    bool is_inline = tasks->layout.is_context_inline;
    // Registers that are not in the Task are in the innermost frame, so one read gets both.
    uint64_t start = is_inline
                         ? jump_buffer_registers(&saved, tasks->pointer_guard).value[REGISTER_SP]
                         : MAX(fields->context - LARGEST_SWITCH_FRAME, bottom);
    if (start < bottom || start >= top)
        return NULL;
    // The first task has the process's own stack, whose outer frames are older than Julia.
    size_t room = most + LARGEST_SWITCH_FRAME, least = MIN(top - start, room);
    size_t size = fields->is_first && !fields->copied_size ? room : least;
    vec_reserve(&tasks->snapshot, sizeof(struct snapshot) + size);
    struct snapshot *snapshot = (struct snapshot *)tasks->snapshot.items;
    uint8_t *bytes = (uint8_t *)(snapshot + 1);
    size = memory_read(tasks->memory, start + shift, bytes, size);
    if (size < MAX(least, sizeof saved) ||
        (!is_inline && fields->context - start > size - sizeof saved))
        return NULL;
    if (!is_inline)
        memcpy(&saved, bytes + (fields->context - start), sizeof saved);
    struct registers registers = jump_buffer_registers(&saved, tasks->pointer_guard);
    uint64_t unused = registers.value[REGISTER_SP] - start;
    if (unused >= size)
        return NULL;
    memmove(bytes, bytes + unused, size - unused);
    *snapshot = (struct snapshot){ registers, (uint32_t)MIN(size - unused, most) };
    return snapshot;
}

static void find_run_queues(struct julia_tasks *tasks)
{
    struct julia_reader *reader = tasks->reader;
    int64_t now_ns = target_now_ns(tasks->memory.target);
    if (now_ns < tasks->run_queues_expire_ns)
        return;
    struct julia_array queues = { 0 };
    uint64_t all = julia_global(reader, julia_top_module(reader, "Base"), "Workqueues");
    julia_array_of(reader, all, &queues);
    // A search that fails is slow.
    tasks->run_queues_expire_ns = now_ns + (all ? 250 * NS_PER_MS : 10 * NS_PER_S);
    tasks->run_queues.len = 0;
    for (uint64_t i = 0; i < MIN(queues.length, INT16_MAX); i++) {
        struct julia_place place = julia_item_place(&queues, i);
        if (julia_descend(reader, &place, "queue"))
            vec_push(&tasks->run_queues, julia_word(reader, place.address));
    }
}

static enum task_queue queue_of(struct julia_tasks *tasks, const struct task_fields *fields)
{
    if (!fields->queue)
        return TASK_ON_NO_QUEUE;
    // Only a task that is bound to a thread waits for its turn on a list.
    if (fields->thread || fields->thread_index < 0)
        return TASK_ON_WAIT_QUEUE;
    find_run_queues(tasks);
    vec_for_each (queue, &tasks->run_queues)
        if (*queue == fields->queue)
            return TASK_ON_RUN_QUEUE;
    return TASK_ON_WAIT_QUEUE;
}

static uint32_t tid_of(const struct julia_tasks *tasks, const struct julia_thread *thread)
{
    return thread->index ? thread->tid : tasks->memory.tid;
}

static enum task_outcome describe(struct julia_tasks *tasks, uint64_t id,
                                  const struct task_fields *fields, bool with_stack,
                                  struct task *task)
{
    *task = (struct task){ .id = id, .queue_id = fields->queue };
    task->queue = queue_of(tasks, fields);
    if (fields->thread) {
        vec_for_each (thread, &tasks->threads)
            if (thread->state == fields->thread)
                task->tid = tid_of(tasks, thread);
        return TASK_ON_THREAD;
    }
    // The collector takes the stack of a task that nothing can wake.
    if (!fields->stack)
        return TASK_NONE;
    if (!with_stack)
        return TASK_OFF_THREAD;
    task->snapshot = julia_task_snapshot(tasks, fields, LARGEST_STACK_COPY);
    struct task_fields again;
    _Static_assert(sizeof again == 7 * sizeof(uint64_t) + sizeof again.saved,
                   "padding in struct task_fields");
    bool has_stayed = task->snapshot && julia_task_fields(tasks, id, &again) &&
                      memcmp(&again, fields, sizeof again) == 0;
    return has_stayed ? TASK_OFF_THREAD : TASK_MOVED;
}

static enum task_outcome read_task(struct task_source *source, uint64_t id, struct task *task)
{
    struct julia_tasks *tasks = (struct julia_tasks *)source;
    struct task_fields fields;
    return julia_task_fields(tasks, id, &fields) ? describe(tasks, id, &fields, true, task)
                                                 : TASK_NONE;
}

static uint64_t listed_task(struct julia_tasks *tasks, struct window *window, size_t slot)
{
    const struct task_list *list =
        &tasks->lists.items[vec_count_up_to(&tasks->lists, first_slot, slot) - 1];
    size_t index = slot - list->first_slot;
    uint64_t id = index ? 0 : list->root_task;
    if (index)
        read_ahead(tasks->reader, window, list->items + (index - 1) * sizeof id, &id, sizeof id);
    return id;
}

static bool is_root(const struct julia_tasks *tasks, uint64_t id)
{
    vec_for_each (list, &tasks->lists)
        if (list->root_task == id)
            return true;
    return false;
}

static enum task_outcome read_slot(struct task_source *source, size_t slot, bool with_stack,
                                   struct task *task)
{
    struct julia_tasks *tasks = (struct julia_tasks *)source;
    bool is_cell = slot >= tasks->first_page_slot, is_next = slot == tasks->next_slot;
    tasks->next_slot = slot + 1;
    uint64_t id = is_cell ? task_pages_cell(&tasks->pages, slot - tasks->first_page_slot)
                          : listed_task(tasks, is_next ? &tasks->list_window : NULL, slot);
    struct task_fields fields;
    // The pages also hold the tasks that are listed.
    if (!read_fields(tasks, is_cell && is_next ? &tasks->cell_window : NULL, id, &fields) ||
        (is_cell && (!fields.copied_size || is_root(tasks, id))))
        return TASK_NONE;
    return describe(tasks, id, &fields, with_stack, task);
}

// A collection leaves the tasks that survive it at the start of each thread's list.
static void list_elders(struct task_source *source, size_t most_reads, u64_vec *ids)
{
    struct julia_tasks *tasks = (struct julia_tasks *)source;
    const struct task_list *lists = tasks->lists.items;
    size_t count = tasks->lists.len;
    for (size_t turn = 0, reads = 0; turn < most_reads * count && reads < most_reads; turn++) {
        size_t index = turn % count, slot = lists[index].first_slot + turn / count;
        if (slot >= (index + 1 < count ? lists[index + 1].first_slot : tasks->first_page_slot))
            continue;
        reads++;
        uint64_t id = listed_task(tasks, NULL, slot);
        if (julia_task_fields(tasks, id, &(struct task_fields){ 0 }))
            vec_push(ids, id);
    }
}

static bool is_collecting(struct julia_reader *reader)
{
    return julia_member(reader, julia_c_symbol(reader, "jl_gc_running"),
                        (struct member){ .size = sizeof(uint32_t) });
}

static void list_late_threads(struct task_source *source, u32_vec *tids)
{
    struct julia_tasks *tasks = (struct julia_tasks *)source;
    if (!tasks->threads.len || !is_collecting(tasks->reader))
        return;
    size_t before = tids->len;
    vec_for_each (thread, &tasks->threads) {
        uint8_t state;
        if (julia_read(tasks->reader, thread->state + tasks->thread_layout.gc_state.offset, &state,
                       sizeof state) &&
            state == GC_STATE_UNSAFE)
            vec_push(tids, tid_of(tasks, thread));
    }
    // Once it has ended, every thread is in that state again.
    if (!is_collecting(tasks->reader))
        tids->len = before;
}

struct task_source *julia_tasks_create(struct julia_reader *reader, const struct module *runtime,
                                       struct process_memory memory, uint64_t guard_address)
{
    struct julia_tasks *tasks = xmalloc(sizeof *tasks);
    *tasks = (struct julia_tasks){ .source = { .count_slots = count_slots,
                                               .read_slot = read_slot,
                                               .read_task = read_task,
                                               .list_elders = list_elders,
                                               .find_wait = julia_task_find_wait,
                                               .list_late_threads = list_late_threads },
                                   .reader = reader,
                                   .runtime = runtime,
                                   .memory = memory,
                                   .guard_address = guard_address };
    strtab_init(&tasks->texts);
    return &tasks->source;
}

void julia_tasks_destroy(struct task_source *source)
{
    struct julia_tasks *tasks = (struct julia_tasks *)source;
    if (!tasks)
        return;
    vec_free(&tasks->threads);
    vec_free(&tasks->run_queues);
    vec_free(&tasks->lists);
    vec_free(&tasks->snapshot);
    task_pages_deinit(&tasks->pages);
    u64_map_deinit(&tasks->queue_owners);
    u64_map_deinit(&tasks->type_names);
    strtab_deinit(&tasks->texts);
    free(tasks);
}
