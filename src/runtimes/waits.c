// What the stack of a blocked thread or of a parked task says about its wait: that it has no work,
// or which of a runtime's primitives it waits in. Frames are read from the innermost outwards.
#include "base/text.h"
#include "runtimes/runtime.h"
#include "runtimes/runtimes.h"

enum {
    DEEPEST_SCHEDULER = 24 // locations between it and the innermost
};

struct reading {
    struct waiting cause; // the frame that tells best
    bool is_parked, thread_has_no_task, joins_queue;
    bool has_pool_frame, has_other_frame, has_users_frame, has_unnamed_frame;
    bool is_in_task, has_ended;
    uint32_t above_scheduler, wait_site; // stacks, or 0
};

static bool says_more(const struct waiting *outer, const struct waiting *inner)
{
    if (!inner->category || inner->claim == CLAIM_WEAK)
        return true;
    return outer->claim == CLAIM_OVERRIDES && !inner->is_contention &&
           !text_equal(inner->category, CATEGORY_WAIT_IO) &&
           !text_equal(inner->category, CATEGORY_WAIT_GC);
}

static void read_frame(struct reading *reading, const struct frame_identity *frame,
                       struct waiting waiting)
{
    reading->has_users_frame |= waiting.is_users;
    if (waiting.category && (reading->is_parked || !waiting.only_when_parked) &&
        says_more(&waiting, &reading->cause))
        reading->cause = waiting;
    reading->joins_queue |= waiting.joins_queue;
    reading->is_parked |= waiting.role == ROLE_PARKING || waiting.parks;
    reading->thread_has_no_task |= waiting.role == ROLE_PARKING ||
                                   (waiting.role == ROLE_POOL_WAIT && !reading->has_other_frame);
    reading->has_pool_frame |= waiting.role == ROLE_POOL;
    // Event loops such as UCX's wait under an alloca, where the stack may be cut.
    bool is_cut = text_equal(frame->name, FRAME_TRUNCATED);
    reading->has_other_frame |= waiting.role == ROLE_PROGRAM && !is_cut;
    reading->has_unnamed_frame |= !*frame->module;
    reading->is_in_task |= waiting.is_in_task;
    reading->has_ended |= waiting.ends_task;
}

static struct frame_identity identity_of(const struct profile *profile, uint32_t location,
                                         size_t line)
{
    const struct function *function =
        &profile->functions.items[profile_lines(profile, location)[line].function];
    str_id module = profile->mappings.items[profile->locations.items[location].mapping].file;
    return (struct frame_identity){ .name = profile_text(profile, function->name),
                                    .file = profile_text(profile, function->file),
                                    .module = path_basename(profile_text(profile, module)),
                                    .origin = function->origin };
}

// Nothing beyond the user's innermost frame bears on the wait. Once a stack is known to be a
// task's, the scheduler is sought in only `patience` of its locations.
static struct reading read_stack(const struct profile *profile, uint32_t stack, size_t patience)
{
    struct reading reading = { 0 };
    for (size_t depth = 0; stack; stack = profile->stacks.items[stack].parent, depth++) {
        if (reading.is_in_task && !reading.is_parked && depth > patience)
            break;
        struct stack node = profile->stacks.items[stack];
        struct waiting waiting = { 0 };
        for (size_t i = 0; i < profile->locations.items[node.location].line_count; i++) {
            struct frame_identity frame = identity_of(profile, node.location, i);
            if (text_equal(frame.name, FRAME_SPAWNED))
                return reading;
            if (text_equal(frame.name, FRAME_KERNEL))
                continue;
            waiting = runtimes_waiting(&frame);
            read_frame(&reading, &frame, waiting);
            if (reading.has_users_frame)
                return reading;
        }
        if (waiting.role == ROLE_PARKING)
            reading.above_scheduler = reading.wait_site = node.parent;
        else if (waiting.parks && stack == reading.above_scheduler)
            reading.wait_site = node.parent;
    }
    return reading;
}

struct wait_cause runtimes_wait_cause(const struct profile *profile, uint32_t stack,
                                      const char *by_system_call, bool may_be_idle)
{
    struct reading reading = read_stack(profile, stack, SIZE_MAX);
    bool has_no_work = reading.thread_has_no_task
                           ? !reading.cause.is_contention
                           : reading.has_pool_frame && !reading.has_other_frame;
    if (may_be_idle && has_no_work)
        return (struct wait_cause){ .category = CATEGORY_IDLE };
    // After a yield the task wants a thread, but the thread is blocked for another reason.
    if (!reading.cause.category || text_equal(reading.cause.category, CATEGORY_WAIT_CPU))
        return (struct wait_cause){ .category = by_system_call };
    return (struct wait_cause){ reading.cause.category, reading.cause.detail };
}

struct task_reading runtimes_read_task(const struct profile *profile, uint32_t stack)
{
    struct reading whole = read_stack(profile, stack, DEEPEST_SCHEDULER);
    struct task_reading task = { .is_task = whole.is_in_task && !whole.has_ended,
                                 .is_parked = whole.above_scheduler != 0 };
    if (!task.is_parked)
        return task;
    struct reading own = read_stack(profile, whole.above_scheduler, SIZE_MAX);
    task.stack = whole.above_scheduler;
    task.wait_site = whole.wait_site ?: task.stack;
    task.cause = (struct wait_cause){ own.cause.category ?: CATEGORY_WAIT_OTHER, own.cause.detail };
    task.joins_queue = own.joins_queue;
    task.is_runtimes = !own.has_users_frame && !own.has_unnamed_frame && !own.cause.is_contention &&
                       !text_equal(task.cause.category, CATEGORY_WAIT_CHILD) &&
                       !text_equal(task.cause.category, CATEGORY_WAIT_CPU);
    return task;
}

// In native code, that is any with a source file outside the system's libraries and headers.
static bool is_users_frame(const struct frame_identity *frame, struct waiting waiting)
{
    if (frame->origin != ORIGIN_NATIVE)
        return waiting.is_users;
    return waiting.role == ROLE_PROGRAM && *frame->file &&
           !text_starts_with(frame->file, "/usr/include/") &&
           !text_starts_with(frame->file, "/rustc/");
}

static struct wait_place find_place(const struct profile *profile, uint32_t stack, bool in_packages)
{
    struct wait_place place = { .function = "", .file = "" };
    bool is_in_spawner = false;
    for (; stack; stack = profile->stacks.items[stack].parent) {
        uint32_t location = profile->stacks.items[stack].location;
        for (size_t i = 0; i < profile->locations.items[location].line_count; i++) {
            struct frame_identity frame = identity_of(profile, location, i);
            struct waiting waiting = runtimes_waiting(&frame);
            bool is_found = *place.file;
            // A library's own task, such as one that awaits a worker, waits for the line that began
            // it.
            bool ends_task = text_equal(frame.name, FRAME_SPAWNED);
            if (ends_task && is_found)
                return place;
            is_in_spawner |= ends_task;
            if (!*place.function && !is_in_spawner && waiting.role == ROLE_PROGRAM &&
                !waiting.category && !waiting.parks && !waiting.joins_queue &&
                frame.origin != ORIGIN_WRAPPER)
                place.function = frame.name;
            if (!is_users_frame(&frame, waiting) || (is_found && waiting.is_anonymous) ||
                (!in_packages && runtimes_is_library_file(frame.file)))
                continue;
            if (!is_found)
                place = (struct wait_place){ .file = frame.file,
                                             .line = profile_lines(profile, location)[i].line };
            place.function = frame.name;
            place.is_caller = is_found || is_in_spawner;
            if (!waiting.is_anonymous)
                return place;
        }
    }
    return place;
}

struct wait_place runtimes_wait_place(const struct profile *profile, uint32_t stack)
{
    struct wait_place place = find_place(profile, stack, false);
    return *place.file ? place : find_place(profile, stack, true);
}

void wait_place_add_text(buffer *out, struct wait_place place)
{
    if (*place.file)
        buffer_printf(out, "%s:%u %s ", path_basename(place.file), place.line,
                      place.is_caller ? "under" : "in");
    buffer_add_text(out, *place.function ? place.function : "an unknown place");
}
