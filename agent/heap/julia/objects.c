// Samples the objects of Julia's GC, through the function that Profile.Allocs records them with.
//
// Small objects come from pools, and are sampled here; survivors.c sees them die. Large ones come
// from posix_memalign and are sampled there, so this file then only supplies their types.
#include "heap/collector.h"
#include "heap/julia/survivors.h"
#include "heap/julia/types.h"

#include <string.h>

enum {
    TAG_SIZE = 8,
    LARGEST_POOLED = 2032,
    // Finalizers may run, and allocate, between an array's data and its header.
    MOST_ORPHANS = 2,
    OWNER_PATIENCE = 1000000, // reports
    OWNER_REACH = 1024        // bytes of stack between the asker and the report of its header
};

#define UNKNOWN_TAG UINT64_C(0xdeadaa03) // code compiled by 1.10 writes the tag afterwards
#define STRING_TAG UINT64_C(0xa0)

struct report {
    uint64_t object, size, tag;
    uint64_t caller, frame; // of the function that made it
};

// A sampled buffer whose array has no header yet. That comes next from the same call of the
// function that asked for the buffer, unless the buffer only replaces one that was outgrown.
struct orphan {
    uint64_t id, size;
    uint64_t asker_frame, asker_return;
    uint64_t patience;
};

// The samples whose types are not yet known. Meanwhile the countdown is held at 0, so that the stub
// passes every object on.
static AGENT_THREAD_LOCAL struct {
    // With a size it is a malloc'd block, whose object is reported next. With none it is an object,
    // which has its tag by then.
    uint64_t id, address, size;
    struct orphan orphans[MOST_ORPHANS];
    uint32_t orphan_count;
    bool is_holding;
    uint64_t countdown;
} pending;

static struct heap_collector julia; // its `version` is the minor one
static uint64_t library_start, library_size;
static bool malloc_is_hooked, free_is_watched;
static _Atomic bool enabled; // a running thread that finds it set also sees all of the above
bool collector_forwards;

bool collector_is_library(const char *path)
{
    return strstr(path, "libjulia-internal") != NULL;
}

void collector_found(const struct heap_collector *found, uint64_t start, uint64_t limit,
                     bool sees_malloc)
{
    julia = *found;
    collector_forwards = *(int *)julia.enabled;
    library_start = start;
    library_size = limit - start;
    malloc_is_hooked = sees_malloc;
    free_is_watched = !sees_malloc && heap_imports_watch_free(start, limit);
    survivors_start(julia.callbacks);
}

bool collector_enable(bool wanted)
{
    if (!julia.enabled)
        return false;
    // The samples of an earlier recording are of no use, and their objects may be gone.
    if (wanted && !enabled)
        survivors_forget();
    enabled = wanted;
    *(_Atomic int *)julia.enabled = wanted || collector_forwards;
    return true;
}

bool collector_is_sampling(void)
{
    return enabled;
}

bool collector_is_caller(const void *return_address)
{
    return (uint64_t)return_address - library_start < library_size;
}

// An array's data is tagged with an address in the library, where no type lies.
static bool is_buffer(uint64_t tag)
{
    return tag - library_start < library_size;
}

void collector_on_start(HANDLER_PARAMETERS, double rate)
{
    (void)(a | b | c | d | e);
    ((void (*)(double))hook->stub.original)(rate);
    collector_forwards = true;
}

void collector_on_stop(HANDLER_PARAMETERS)
{
    (void)(a | b | c | d | e);
    (void)hook; // The original only clears the flag, which would lose other threads' objects.
    collector_forwards = false;
    collector_enable(enabled);
}

static void send_type(uint64_t id, uint64_t tag, uint64_t size)
{
    struct julia_name name;
    const char *text = "Buffer";
    if (!is_buffer(tag))
        text = julia_name_type((uint64_t *)julia.type_table, tag, &name) ? name.text : "";
    struct heap_type type = { id, size };
    agent_write(RECORD_HEAP_TYPE, &type, sizeof type, text, AGENT_WAIT);
}

static void hold_or_release_countdown(void)
{
    bool wanted = pending.id || pending.orphan_count;
    if (wanted && !pending.is_holding)
        pending.countdown = heap_thread.object_countdown;
    if (wanted || pending.is_holding)
        heap_thread.object_countdown = wanted ? 0 : pending.countdown;
    pending.is_holding = wanted;
}

static void settle_pending(void)
{
    uint64_t tag_address = pending.address - TAG_SIZE;
    if (pending.id) {
        bool has_tag = !pending.size && agent_can_read(tag_address);
        send_type(pending.id, has_tag ? *(uint64_t *)tag_address & ~UINT64_C(15) : 0, 0);
    }
    pending.id = 0;
}

static void await_next_report(uint64_t id, uint64_t address, uint64_t size)
{
    settle_pending();
    pending.id = id;
    pending.address = address;
    pending.size = size;
}

void collector_await_block(uint64_t id, uint64_t address, uint64_t size)
{
    await_next_report(id, address, size);
    hold_or_release_countdown();
}

void collector_forget_thread(void)
{
    pending.id = pending.orphan_count = 0;
    pending.is_holding = false;
    survivors_forget();
}

// The newest orphan gets its owner's type, or with 0 stays a buffer.
static void settle_orphan(uint64_t tag)
{
    const struct orphan *orphan = &pending.orphans[--pending.orphan_count];
    send_type(orphan->id, tag ? tag : library_start, orphan->size);
}

// Julia's C code keeps frame pointers. These return 0 for what cannot be read.
static uint64_t callers_frame(uint64_t frame)
{
    return agent_can_read(frame) ? *(uint64_t *)frame : 0;
}

static uint64_t return_address(uint64_t frame)
{
    return frame ? callers_frame(frame + 8) : 0;
}

static void find_type(uint64_t id, const struct report *report)
{
    if (report->tag == UNKNOWN_TAG) {
        await_next_report(id, report->object, 0);
    } else if (is_buffer(report->tag) && report->size > LARGEST_POOLED) {
        if (pending.orphan_count == MOST_ORPHANS)
            settle_orphan(0);
        uint64_t asker = callers_frame(report->frame);
        // Until 1.11 most buffers are for growth, and their wait would be in vain.
        pending.orphans[pending.orphan_count++] =
            (struct orphan){ id, report->size, asker, return_address(asker),
                             julia.version > 10 ? OWNER_PATIENCE : OWNER_PATIENCE / 1000 };
    } else {
        send_type(id, report->tag, 0);
    }
}

static bool is_owner(const struct orphan *orphan, const struct report *report)
{
    uint64_t frame = report->frame;
    if (orphan->asker_frame - frame > OWNER_REACH ||
        !julia_is_array_header((uint64_t *)julia.type_table, report->tag, report->size))
        return false;
    for (int level = 0; level < 3 && frame != orphan->asker_frame; level++)
        frame = callers_frame(frame);
    return frame == orphan->asker_frame && return_address(frame) == orphan->asker_return;
}

static void advance_pending(const struct report *report)
{
    while (pending.orphan_count) {
        struct orphan *orphan = &pending.orphans[pending.orphan_count - 1];
        if (is_owner(orphan, report))
            settle_orphan(report->tag);
        else if (report->frame > orphan->asker_frame || --orphan->patience == 0)
            settle_orphan(0);
        else
            break;
    }
    uint64_t id = pending.id;
    if (id && report->object - pending.address < pending.size) {
        pending.id = 0;
        find_type(id, report);
    } else {
        settle_pending();
    }
}

// What the object takes of a pool, which is what @allocated counts.
static uint64_t size_with_rounding(uint64_t size, uint64_t tag)
{
    static const uint16_t classes[] = { 272,  288,  304,  336,  368,  400,  448,  496,
                                        544,  576,  624,  672,  736,  816,  896,  1008,
                                        1088, 1168, 1248, 1360, 1488, 1632, 1808, 2032 };
    // 1.10 reports a string's length, to which its header and NUL are added.
    uint64_t string_type = ((const uint64_t *)julia.type_table)[STRING_TAG / 8];
    bool is_length = julia.version == 10 && tag == string_type;
    size += TAG_SIZE + (is_length ? 9 : 0);
    if (size <= 8 || (is_length && size <= 136))
        return (size + 7) & ~UINT64_C(7);
    if (size <= 256)
        return (size + 15) & ~UINT64_C(15);
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++)
        if (size <= classes[i])
            return classes[i];
    return size;
}

// All objects have one. Of arrays' data, that which comes straight from malloc has none.
static bool has_header(const struct report *report)
{
    uint64_t header = report->object - TAG_SIZE;
    return !is_buffer(report->tag) ||
           (agent_can_read(header) && (*(uint64_t *)header & ~UINT64_C(15)) == report->tag);
}

static uint64_t sample_object(const struct report *report, uint64_t size)
{
    bool is_pooled = size <= LARGEST_POOLED, is_watched = survivors_are_seen();
    uint64_t id = heap_send(report->object, size, report->size + HEAP_OBJECT_EXTRA,
                            HEAP_AWAITS_TYPE | HEAP_COLLECTED | (is_pooled ? HEAP_POOLED : 0) |
                                (is_watched ? HEAP_HELD : 0));
    if (id && is_watched)
        survivors_watch(id, report->object, is_pooled);
    return id;
}

static uint64_t sample_data(const struct report *report, uint64_t size)
{
    // When data grows, 1.10 reports only the added bytes.
    uint64_t whole =
        julia.version == 10 && size > LARGEST_POOLED ? heap_imports_block_size(report->object) : 0;
    size = whole > size ? whole : size;
    uint64_t id = heap_send(report->object, size, report->size + HEAP_OBJECT_EXTRA,
                            HEAP_AWAITS_TYPE | HEAP_COLLECTED | (free_is_watched ? HEAP_HELD : 0));
    if (id && free_is_watched)
        heap_send_free(heap_blocks_add(report->object, id));
    return id;
}

static void sample(const struct report *report)
{
    bool is_rounded = report->caller >= julia.pool_start && report->caller < julia.pool_limit;
    uint64_t size = is_rounded ? report->size : size_with_rounding(report->size, report->tag);
    if (size > LARGEST_POOLED && malloc_is_hooked)
        return;
    uint64_t id = has_header(report) ? sample_object(report, size) : sample_data(report, size);
    if (id)
        find_type(id, report);
    else if (!agent_link())
        collector_enable(false);
}

void collector_on_object(HANDLER_PARAMETERS)
{
    struct report report = { .object = a,
                             .size = b,
                             .tag = c,
                             .caller = (uint64_t)__builtin_return_address(0),
                             .frame = *(uint64_t *)__builtin_frame_address(0) };
    if (collector_forwards)
        CALL_ORIGINAL();
    if (pending.is_holding)
        advance_pending(&report);
    uint64_t *countdown = pending.is_holding ? &pending.countdown : &heap_thread.object_countdown;
    if (enabled && heap_count(countdown, &heap_thread.object_counting, b + HEAP_OBJECT_EXTRA))
        sample(&report);
    hold_or_release_countdown();
}
