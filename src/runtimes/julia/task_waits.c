// What a task waits on. It knows only its wait queue, and a queue does not know the lock or channel
// that it is part of. But the task needs that object again when it wakes, so a pointer to it is in
// its registers or on its stack. The one whose queue is the task's is the answer, beyond doubt.
#include "base/text.h"
#include "runtimes/julia/tasks_internal.h"
#include "runtimes/julia/type_text.h"

enum {
    SEARCHED_BYTES = 4096, // on each side of the wait's own frame
    OBJECT_ALIGNMENT = 16,
    MOST_KNOWN_QUEUES = 1 << 16,
};

static const struct {
    const char *type, *queue;
} parts[] = {
    { "ReentrantLock", "cond_wait.waitq" },
    { "Task", "donenotify.waitq" },
    { "Channel", "cond_take.waitq" },
    { "Channel", "cond_put.waitq" },
    { "Channel", "cond_wait.waitq" },
    { "Semaphore", "cond_wait.waitq" },
    { "Event", "notify.waitq" },
};

static bool has_queue(struct julia_reader *reader, uint64_t object, uint64_t queue)
{
    const char *type = julia_type_name(reader, julia_type_of(reader, object));
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (text_equal(type, parts[i].type) && julia_field(reader, object, parts[i].queue) == queue)
            return true;
    return false;
}

static void add_words(u64_vec *words, const void *bytes, size_t size)
{
    size_t before = words->len;
    vec_resize(words, before + size / sizeof(uint64_t));
    memcpy(words->items + before, bytes, (words->len - before) * sizeof(uint64_t));
}

static void collect_words(struct julia_tasks *tasks, const struct task_fields *fields,
                          u64_vec *words)
{
    if (!fields->thread) {
        const struct snapshot *snapshot = julia_task_snapshot(tasks, fields, SEARCHED_BYTES);
        if (snapshot) {
            add_words(words, snapshot_stack(snapshot), snapshot->stack_size);
            add_words(words, snapshot->registers.value, sizeof snapshot->registers.value);
        }
        return;
    }
    // On a thread it has no saved registers, but the `try` in `wait` has put some on its stack.
    enum {
        STEP = 256
    };
    uint8_t bytes[STEP];
    for (int offset = -SEARCHED_BYTES / 4; offset < SEARCHED_BYTES; offset += STEP)
        if (julia_read(tasks->reader, fields->handler + (uint64_t)offset, bytes, sizeof bytes))
            add_words(words, bytes, sizeof bytes);
}

static uint64_t find_owner(struct julia_tasks *tasks, const struct task_fields *fields)
{
    const uint64_t *known = u64_map_find(&tasks->queue_owners, fields->queue);
    if (known && has_queue(tasks->reader, *known, fields->queue))
        return *known;
    AUTO_VEC u64_vec words = { 0 };
    CLEANUP(u64_map_deinit) struct u64_map tried = { 0 };
    collect_words(tasks, fields, &words);
    vec_for_each (word, &words) {
        bool is_on_stack = *word - fields->handler + SEARCHED_BYTES < 2 * SEARCHED_BYTES;
        if (*word % OBJECT_ALIGNMENT || is_on_stack || (*u64_map_slot(&tried, *word))++ ||
            !has_queue(tasks->reader, *word, fields->queue))
            continue;
        if (tasks->queue_owners.count < MOST_KNOWN_QUEUES)
            *u64_map_slot(&tasks->queue_owners, fields->queue) = *word;
        return *word;
    }
    return 0;
}

static const char *type_text(struct julia_tasks *tasks, uint64_t type)
{
    uint64_t *id = u64_map_slot(&tasks->type_names, type);
    AUTO_VEC buffer text = { 0 };
    if (!*id && julia_add_type(tasks->reader, type, &text))
        *id = strtab_add(&tasks->texts, buffer_text(&text));
    return *id ? strtab_text(&tasks->texts, (str_id)*id) : julia_type_name(tasks->reader, type);
}

bool julia_task_find_wait(struct task_source *source, uint64_t id, struct task_wait *wait)
{
    struct julia_tasks *tasks = (struct julia_tasks *)source;
    struct task_fields fields;
    bool is_queued = julia_task_fields(tasks, id, &fields) && fields.queue - 1 < INT64_MAX;
    uint64_t owner = is_queued ? find_owner(tasks, &fields) : 0;
    if (!owner)
        return false;
    uint64_t type = julia_type_of(tasks->reader, owner);
    const char *name = julia_type_name(tasks->reader, type);
    *wait = (struct task_wait){ .object = type_text(tasks, type),
                                .is_lock = text_equal(name, "ReentrantLock") };
    wait->task = wait->is_lock              ? julia_field(tasks->reader, owner, "locked_by")
                 : text_equal(name, "Task") ? owner
                                            : 0;
    wait->task = wait->task == tasks->nothing ? 0 : wait->task;
    return true;
}
