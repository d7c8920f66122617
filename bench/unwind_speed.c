// Prints the nanoseconds that the recorder takes to unwind one frame when its rules are cached.
// The stack is this program's own: no frame pointers, and alternately in the program and in libc.
#include "os/clock.h"
#include "record/tracker.h"

#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    LEVELS = 24,
    ROUNDS = 100000
};

static struct snapshot *snapshot;
static int levels_left = LEVELS;

static __attribute__((noinline)) void take_snapshot(void)
{
    struct registers registers;
    arch_capture_registers(&registers);
    uint64_t sp = registers.value[REGISTER_SP];
    size_t size = getauxval(AT_EXECFN) - sp;
    snapshot = xcalloc(1, sizeof *snapshot + size);
    *snapshot = (struct snapshot){ registers, (uint32_t)size };
    memcpy(snapshot + 1, (const void *)sp, size);
}

static int descend(const void *a, const void *b)
{
    int pair[] = { 1, 2 };
    if (levels_left-- > 0)
        qsort(pair, 2, sizeof *pair, descend);
    else
        take_snapshot();
    return COMPARE(a, b);
}

int main(void)
{
    descend(NULL, NULL);
    feature_vec no_features = { 0 };
    struct tracker tracker;
    tracker_init(&tracker, host_target(), &(struct engine){ .sees_every_process = true },
                 &no_features, NULL);
    struct name_event self = { .event = { .kind = EVENT_THREAD_NAME,
                                          .pid = (uint32_t)getpid(),
                                          .tid = (uint32_t)getpid() },
                               .name = "self" };
    tracker_handle(&tracker, &self.event);
    struct thread *thread = u64_map_pointer(&tracker.threads, self.event.tid);

    const struct trace *trace = tracker_unwind(&tracker, thread, snapshot, 1);
    if (trace->end != WALK_WHOLE || trace->frames.len < 2 * LEVELS) {
        fprintf(stderr, "the stack broke after %zu frames\n", trace->frames.len);
        return 1;
    }
    int64_t started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < ROUNDS; i++)
        tracker_unwind(&tracker, thread, snapshot, 1);
    printf("%f\n", (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) / ROUNDS /
                       (double)trace->frames.len);
    return 0;
}
