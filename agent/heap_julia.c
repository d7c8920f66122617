// Samples the objects of Julia's GC, through the function that Profile.Allocs records them with.
//
// Small objects come from pools, and are sampled here. Large ones come from posix_memalign and are
// sampled there, so that their frees are seen; this file then only supplies their types.
#include "heap.h"

enum {
    TAG_SIZE = 8,
    LARGEST_POOLED = 2032,
    // Finalizers may run, and allocate, between an array's data and its header.
    OWNER_PATIENCE = 200
};

#define UNKNOWN_TAG UINT64_C(0xdeadaa03) // code compiled by 1.10 writes the tag afterwards
#define STRING_TAG UINT64_C(0xa0)

enum awaited {
    AWAITS_NOTHING,
    AWAITS_BLOCK, // the report of the object that lives in a malloc'd block
    AWAITS_OWNER, // the report of the array that a buffer belongs to
    AWAITS_TAG    // any later report, by when the object has its tag
};

struct report {
    uint64_t object, size, tag;
    uint64_t caller, frame; // of the function that made it
};

// A sample whose type is not yet known. Meanwhile the countdown is held at 0, so that the stub
// passes every object on.
static AGENT_THREAD_LOCAL struct {
    uint32_t awaits, patience;
    uint64_t id, address, size, countdown;
    uint64_t asker; // where the function that asked for a buffer will return to
} pending;

static struct heap_julia julia;
static uint64_t library_start, library_size;
static bool malloc_is_hooked, enabled;
bool julia_forwards;

void julia_found(const struct heap_julia *found, uint64_t start, uint64_t limit, bool sees_malloc)
{
    julia = *found;
    julia_forwards = *(int *)julia.enabled;
    library_start = start;
    library_size = limit - start;
    malloc_is_hooked = sees_malloc;
}

bool julia_enable(bool wanted)
{
    if (!julia.enabled)
        return false;
    enabled = wanted;
    *(volatile int *)julia.enabled = enabled || julia_forwards;
    return true;
}

bool julia_is_caller(const void *return_address)
{
    return (uint64_t)return_address - library_start < library_size;
}

// An array's data is tagged with an address in the library, where no type lies.
static bool is_buffer(uint64_t tag)
{
    return tag - library_start < library_size;
}

void julia_on_start(HANDLER_PARAMETERS, double rate)
{
    (void)(a | b | c | d | e);
    ((void (*)(double))hook->original)(rate);
    julia_forwards = true;
}

void julia_on_stop(HANDLER_PARAMETERS)
{
    (void)(a | b | c | d | e);
    (void)hook; // The original only clears the flag, which would lose other threads' objects.
    julia_forwards = false;
    julia_enable(enabled);
}

static void send_type(uint64_t id, uint64_t tag, uint64_t size)
{
    struct julia_name name;
    const char *text = "Buffer";
    if (!is_buffer(tag))
        text = julia_name_type((uint64_t *)julia.small_types, tag, &name) ? name.text : "";
    struct heap_type type = { id, size };
    agent_write(RECORD_HEAP_TYPE, &type, sizeof type, text, AGENT_WAIT);
}

static void await(enum awaited what, uint64_t id, uint64_t address, uint64_t size)
{
    if (!pending.awaits)
        pending.countdown = heap_thread.julia_countdown;
    heap_thread.julia_countdown = 0;
    pending.awaits = what;
    pending.patience = OWNER_PATIENCE;
    pending.id = id;
    pending.address = address;
    pending.size = size;
}

static void settle(uint64_t tag)
{
    send_type(pending.id, tag, pending.awaits == AWAITS_OWNER ? pending.size : 0);
    pending.awaits = AWAITS_NOTHING;
    heap_thread.julia_countdown = pending.countdown;
}

// With no more reports to come about the pending sample.
static void settle_as_it_is(void)
{
    uint64_t tag_address = pending.address - TAG_SIZE;
    if (pending.awaits == AWAITS_TAG)
        settle(agent_can_read(tag_address) ? *(uint64_t *)tag_address & ~UINT64_C(15) : 0);
    else if (pending.awaits)
        settle(pending.awaits == AWAITS_OWNER ? library_start : 0);
}

void julia_await_block(uint64_t id, uint64_t address, uint64_t size)
{
    settle_as_it_is();
    await(AWAITS_BLOCK, id, address, size);
}

void julia_forget_thread(void)
{
    pending.awaits = AWAITS_NOTHING;
}

// Where a caller of the hook will return to, or 0. Julia's C code keeps frame pointers.
static uint64_t return_address(const struct report *report, int level)
{
    uint64_t frame = report->frame;
    for (; level && agent_can_read(frame); level--)
        frame = *(uint64_t *)frame;
    return !level && agent_can_read(frame + 8) ? *(uint64_t *)(frame + 8) : 0;
}

static void find_type(uint64_t id, const struct report *report)
{
    if (report->tag == UNKNOWN_TAG) {
        await(AWAITS_TAG, id, report->object, report->size);
    } else if (is_buffer(report->tag) && report->size > LARGEST_POOLED) {
        await(AWAITS_OWNER, id, report->object, report->size);
        pending.asker = return_address(report, 1);
    } else if (pending.awaits) {
        settle(report->tag);
    } else {
        send_type(id, report->tag, 0);
    }
}

// Until 1.11 a buffer that grows gets no new header, so the next one may be another array's.
static bool is_owner(const struct report *report)
{
    return julia_is_array_header((uint64_t *)julia.small_types, report->tag, report->size) &&
           (julia.minor_version > 10 || return_address(report, 0) == pending.asker ||
            return_address(report, 1) == pending.asker);
}

static void advance_pending(const struct report *report)
{
    if (pending.awaits == AWAITS_BLOCK && report->object - pending.address < pending.size)
        find_type(pending.id, report);
    else if (pending.awaits == AWAITS_OWNER && is_owner(report))
        settle(report->tag);
    else if (pending.awaits != AWAITS_OWNER || --pending.patience == 0)
        settle_as_it_is();
}

// What the object takes of a pool, which is what @allocated counts.
static uint64_t size_with_rounding(uint64_t size, uint64_t tag)
{
    static const uint16_t classes[] = { 272,  288,  304,  336,  368,  400,  448,  496,
                                        544,  576,  624,  672,  736,  816,  896,  1008,
                                        1088, 1168, 1248, 1360, 1488, 1632, 1808, 2032 };
    // 1.10 reports a string's length, to which its header and NUL are added.
    uint64_t string_type = ((const uint64_t *)julia.small_types)[STRING_TAG / 8];
    bool is_length = julia.minor_version == 10 && tag == string_type;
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

static void sample(const struct report *report)
{
    bool is_rounded = report->caller >= julia.pool_start && report->caller < julia.pool_limit;
    uint64_t size = is_rounded ? report->size : size_with_rounding(report->size, report->tag);
    if (size > LARGEST_POOLED && malloc_is_hooked)
        return;
    uint64_t id = heap_send(size, report->size + HEAP_JULIA_EXTRA, HEAP_AWAITS_TYPE);
    if (!id) {
        if (!agent_link())
            julia_enable(false);
    } else if (pending.awaits && report->tag != UNKNOWN_TAG && size <= LARGEST_POOLED) {
        send_type(id, report->tag, 0);
    } else {
        settle_as_it_is();
        find_type(id, report);
    }
}

void julia_on_object(HANDLER_PARAMETERS)
{
    struct report report = { .object = a,
                             .size = b,
                             .tag = c,
                             .caller = (uint64_t)__builtin_return_address(0),
                             .frame = *(uint64_t *)__builtin_frame_address(0) };
    if (julia_forwards)
        CALL_ORIGINAL();
    if (pending.awaits)
        advance_pending(&report);
    uint64_t *countdown = pending.awaits ? &pending.countdown : &heap_thread.julia_countdown;
    if (enabled && heap_count(countdown, &heap_thread.julia_counting, b + HEAP_JULIA_EXTRA))
        sample(&report);
}
