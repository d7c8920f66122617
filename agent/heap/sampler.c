// Decides which native allocations to sample, and reports them and their frees.
#include "heap/collector.h"
#include "heap/heap.h"
#include "os/clock.h"

#include <unwind.h>

#define NEVER (UINT64_MAX / 2)

AGENT_THREAD_LOCAL struct heap_thread heap_thread;
uint64_t heap_interval;

static _Atomic uint64_t last_id;

static uint64_t next_random(void)
{
    // Under a seccomp filter that made the agent withdraw, even the clock may be out of bounds.
    if (!heap_thread.random)
        heap_thread.random =
            (agent_link() ? monotonic_ns() : 0) * 0xd6e8feb86659fd93 + (uintptr_t)&heap_thread;
    uint64_t bits = heap_thread.random += 0x9e3779b97f4a7c15;
    __uint128_t product = (__uint128_t)bits * (bits ^ 0xe7037ed1a0b428db);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// An exponential gap makes every byte equally likely to be picked. It is worked out in integers,
// since the program may trap on inexact results, or read the flags they leave.
static uint64_t draw_gap(void)
{
    if (heap_interval == 1)
        return 0;
    uint64_t uniform = next_random() | 1;
    int zeros = __builtin_clzll(uniform);
    // Each squaring of a number in [1, 2) yields one more bit of its binary logarithm.
    uint64_t mantissa = uniform << zeros >> 32, fraction = 0;
    for (int bit = 0; bit < 16; bit++) {
        mantissa = mantissa * mantissa >> 31;
        uint64_t carry = mantissa >> 32;
        mantissa >>= carry;
        fraction = fraction << 1 | carry;
    }
    uint64_t minus_log2 = ((uint64_t)(zeros + 1) << 16) - fraction;
    const uint64_t ln2 = 2977044472; // times 2^32
    return (uint64_t)((__uint128_t)(minus_log2 * ln2) * heap_interval >> 48) + 1;
}

bool heap_count(uint64_t *countdown, bool *counting, uint64_t size)
{
    if (!*counting)
        *countdown = draw_gap();
    *counting = true;
    bool sampled = size >= *countdown;
    *countdown = sampled ? draw_gap() : *countdown - size;
    return sampled;
}

uint64_t heap_last_id(void)
{
    return last_id;
}

uint64_t heap_send(uint64_t address, uint64_t size, uint64_t tested_size, uint64_t flags)
{
    const struct agent_shared *shared = agent_link();
    if (!shared || shared->paused || shared->settings.heap_interval != heap_interval)
        return 0;
    struct heap_allocation sample = { ++last_id, size, tested_size, flags, address };
    return agent_write_stack(RECORD_HEAP_ALLOCATION, &sample, sizeof sample, NULL, AGENT_WAIT)
               ? sample.id
               : 0;
}

void heap_send_free(uint64_t id)
{
    if (id)
        agent_write(RECORD_HEAP_FREE, &(struct heap_free){ id }, sizeof(struct heap_free), NULL,
                    AGENT_WAIT);
}

uint64_t heap_on_free(HANDLER_PARAMETERS)
{
    heap_send_free(heap_blocks_take(a));
    return CALL_ORIGINAL();
}

static __attribute__((noinline)) void count_slowly(uint64_t address, uint64_t size, bool is_object)
{
    if (!heap_count(&heap_thread.countdown, &heap_thread.counting, size))
        return;
    uint64_t id = heap_send(address, size, size,
                            HEAP_HELD | (is_object ? HEAP_AWAITS_TYPE | HEAP_COLLECTED : 0));
    if (!id)
        return;
    heap_send_free(heap_blocks_add(address, id));
    if (is_object)
        collector_await_block(id, address, size);
}

static void on_sanitized_allocation(uint64_t address, size_t size)
{
    count_slowly(address, size, false);
}

static void on_sanitized_free(uint64_t address)
{
    if (heap_filter[heap_filter_index(address)])
        heap_send_free(heap_blocks_take(address));
}

bool heap_watch_sanitizer(uint64_t installer)
{
    int (*install)(void (*)(uint64_t, size_t), void (*)(uint64_t)) = (__typeof__(install))installer;
    return heap_filter && install(on_sanitized_allocation, on_sanitized_free) != 0;
}

// The personality routine of heap_on_allocate, through which `operator new` may throw.
__attribute__((used)) static _Unwind_Reason_Code leave_by_exception(int version,
                                                                    _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE) {
        heap_thread.inside = heap_thread.counting = false;
        heap_thread.countdown = 0;
    }
    return _URC_CONTINUE_UNWIND;
}

uint64_t heap_on_allocate(HANDLER_PARAMETERS)
{
    __asm__(".cfi_personality 0x1b, leave_by_exception");
    if (heap_thread.inside)
        return CALL_ORIGINAL();

    const uint64_t arguments[] = { a, b, c, d, e, [HEAP_NO_ARGUMENT] = 1 };
    struct heap_signature signature = hook->signature;
    uint64_t size, old = signature.block == HEAP_NO_ARGUMENT ? 0 : arguments[signature.block];
    if (__builtin_mul_overflow(arguments[signature.size], arguments[signature.count], &size))
        size = UINT64_MAX;
    // Once the allocator has the old block back, another thread may be given its address.
    uint64_t old_id = old && heap_filter[heap_filter_index(old)] ? heap_blocks_take(old) : 0;

    uint64_t left = heap_thread.countdown;
    heap_thread.inside = true;
    heap_thread.countdown = NEVER;
    uint64_t result = CALL_ORIGINAL(), address = result;
    heap_thread.countdown = left;
    heap_thread.inside = false;

    if (signature.result == RESULT_STATUS)
        address = (int)result == 0 ? *(uint64_t *)a : 0;
    else if (signature.result == RESULT_SIZE)
        address = result >= size ? old : 0;
    if (old_id)
        heap_send_free(address || !size ? old_id : heap_blocks_add(old, old_id));
    if (LIKELY(address && size < left))
        heap_thread.countdown = left - size;
    else if (address)
        count_slowly(address, size,
                     signature.result == RESULT_STATUS &&
                         collector_is_caller(__builtin_return_address(0)));
    return result;
}
