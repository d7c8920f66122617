// replay SAMPLES OUTPUT [SECONDS]: feeds the recorder hours of samples as fast as it takes them.
// The stacks are real ones of this program. It prints the longest time between two checkpoints, in
// seconds. SECONDS spreads the samples over that time, as if the threads were less busy.
#include "features/cpu/cpu.h"
#include "os/clock.h"
#include "record/recorder.h"

#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

enum {
    LEVELS = 6,
    STACKS = 1 << 2 * LEVELS,
    THREADS = 16,
    BATCH = 1024,
    LATE_SAMPLES = 1000,
};

static struct sample_event *samples[STACKS + 1];
static size_t sample_count;
static uint64_t stack_top;
static int64_t total, round_ns = NS_PER_MS, start_ns, checkpoint_ns, longest_gap_ns;
static sem_t replayed;

#define SEPARATE __attribute__((noinline))

SEPARATE static int take_sample(void)
{
    struct registers registers;
    arch_capture_registers(&registers);
    uint64_t sp = registers.value[REGISTER_SP];
    size_t size = stack_top - sp;
    struct sample_event *sample = xmalloc(sizeof *sample + size);
    *sample = (struct sample_event){ .event = { .kind = EVENT_SAMPLE, .pid = (uint32_t)getpid() },
                                     .cpu_ns = NS_PER_MS };
    sample->snapshot = (struct snapshot){ registers, (uint32_t)size };
    memcpy(sample + 1, (const void *)sp, size);
    samples[sample_count++] = sample;
    return (int)size;
}

// NOLINTNEXTLINE(misc-no-recursion): each path through its four calls is one stack
SEPARATE static int branch(int levels)
{
    if (!levels)
        return take_sample() + 1;
    return (branch(levels - 1) ^ 1) + (branch(levels - 1) ^ 2) + (branch(levels - 1) ^ 3) +
           (branch(levels - 1) ^ 4);
}

SEPARATE static int only_at_the_end(void)
{
    return take_sample() + 2;
}

// Every thread is sampled once a round, at any of the stacks. As in real programs, a few are
// hot: half of the samples fall on a sixteenth of them.
static void replay(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    feature->tick = NULL;
    for (int64_t i = 0; i < total; i++) {
        uint64_t draw = hash_u64(hash_u64((uint64_t)i)) % (1 << 15);
        size_t stack =
            i < total - LATE_SAMPLES ? (draw * draw * draw * draw >> 30) * STACKS >> 30 : STACKS;
        struct event *event = &samples[stack]->event;
        event->tid = event->pid + (uint32_t)(i % THREADS);
        event->time_ns = start_ns + i / THREADS * round_ns;
        tracker_handle(tracker, event);
        if (i % BATCH == 0)
            tracker_handle_batch(tracker, &(struct event_batch){ .horizon_ns = time_ns });
    }
    sem_post(&replayed);
}

static void note_checkpoint(struct feature *feature, struct builder *builder, bool final)
{
    (void)feature, (void)builder, (void) final;
    int64_t now_ns = monotonic_ns();
    longest_gap_ns = MAX(longest_gap_ns, now_ns - checkpoint_ns);
    checkpoint_ns = now_ns;
}

int main(int argc, char **argv)
{
    struct engine engine = { .period_ns = NS_PER_MS, .sees_every_process = true };
    struct error error = { "usage: replay SAMPLES OUTPUT [SECONDS]" };
    struct recorder *recorder = argc >= 3 ? recorder_create(argv[2], &engine, &error) : NULL;
    if (!recorder)
        return fprintf(stderr, "%s\n", error.message) > 0;
    total = strtoll(argv[1], NULL, 10);
    if (argc > 3)
        round_ns = strtoll(argv[3], NULL, 10) * NS_PER_S / MAX(total / THREADS, 1);
    stack_top = (uint64_t)argv;
    if (!branch(LEVELS) || !only_at_the_end())
        return 1;
    checkpoint_ns = monotonic_ns();
    struct pipeline *pipeline = &recorder->pipeline;
    pipeline_add_feature(pipeline, cpu_feature_create(&pipeline->tracker, false));
    static struct feature driver = { .tick = replay, .checkpoint = note_checkpoint };
    pipeline_add_feature(pipeline, &driver);
    pipeline_begin(pipeline, 0);
    start_ns = pipeline->builder.start_ns = checkpoint_ns - total / THREADS * round_ns;
    sem_init(&replayed, 0, 0);
    recorder_start(recorder);
    sem_wait(&replayed);
    recorder_stop(recorder, 0);
    bool written = pipeline_write(pipeline, &error);
    recorder_destroy(recorder);
    printf("%.2f\n", (double)longest_gap_ns / NS_PER_S);
    return !written;
}
