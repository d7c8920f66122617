// width CPUS SECONDS OUTPUT: plays the rings of that many busy CPUs to the recorder, at 1 kHz and
// in real time. The stacks are real ones of this program, of about 40 frames and 16 KB. It prints
// each stage's CPU time for a sample that was taken, in microseconds: draining, tracking and
// building. Then comes the CPU time that was played, in seconds.
#include "capture/perf/records.h"
#include "features/features.h"
#include "os/clock.h"
#include "record/recorder.h"

#include <stdio.h>
#include <unistd.h>

enum {
    SHARED_LEVELS = 30,
    SHARED_FRAME_BYTES = 480,
    FORKED_LEVELS = 6,
    STACKS = 1 << 2 * FORKED_LEVELS,
    RECORDS_IN_RING = 16,
    MOST_TICKS_IN_DRAIN = 3,
    RECORD_SIZE = 32 << 10,
    STACK_ROOM = RECORD_SIZE - 512,
    MOST_RINGS = STACKS / RECORDS_IN_RING, // further CPUs take turns at them
    FIRST_TID = 5000000,                   // beyond the kernel's largest
};

// As capture/perf/ring.h draws it.
union record {
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        int64_t time_ns;
        uint64_t event_id, abi, registers[REGISTER_COUNT], room;
        uint8_t stack[STACK_ROOM];
        uint64_t filled;
    };
    uint8_t bytes[RECORD_SIZE];
};

static union record records[STACKS];
static struct perf_event_mmap_page headers[MOST_RINGS];
static size_t stack_count;
static uint64_t stack_top;

static struct tick_weights *weights; // of each CPU
static struct perf_pace pace;
static size_t cpus;
static int64_t played_ns;
static _Atomic int64_t draining_ns;

#define SEPARATE __attribute__((noinline))

SEPARATE static int fill_record(void)
{
    static const uint8_t order[REGISTER_COUNT] = { ARCH_PERF_REGISTER_ORDER };
    struct registers registers;
    arch_capture_registers(&registers);
    union record *record = &records[stack_count++ * 1237 % STACKS]; // neighbours differ
    record->header =
        (struct perf_event_header){ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof *record };
    record->pid = (uint32_t)getpid();
    record->abi = PERF_SAMPLE_REGS_ABI_64;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        record->registers[i] = registers.value[order[i]];
    record->room = STACK_ROOM;
    record->filled = stack_top - registers.value[REGISTER_SP];
    memcpy(record->stack, (const void *)registers.value[REGISTER_SP], record->filled);
    return (int)record->filled;
}

// NOLINTNEXTLINE(misc-no-recursion): each path through its four calls is one stack
SEPARATE static int branch(int levels)
{
    if (!levels)
        return fill_record() + 1;
    return (branch(levels - 1) ^ 1) + (branch(levels - 1) ^ 2) + (branch(levels - 1) ^ 3) +
           (branch(levels - 1) ^ 4);
}

// NOLINTNEXTLINE(misc-no-recursion): it makes the stack deep
SEPARATE static int descend(int levels)
{
    volatile uint8_t locals[SHARED_FRAME_BYTES] = { 0 };
    int result = levels ? descend(levels - 1) : branch(FORKED_LEVELS);
    return result + locals[levels];
}

static void play(size_t cpu, int64_t ticks, struct event_queue *queue)
{
    union record *first = &records[cpu % MOST_RINGS * RECORDS_IN_RING];
    struct perf_ring ring = { &headers[cpu % MOST_RINGS], first->bytes,
                              RECORDS_IN_RING * sizeof *first };
    for (int64_t i = 1; i <= ticks; i++, ring.header->data_head += sizeof *first) {
        union record *record = &first[ring.header->data_head / sizeof *first % RECORDS_IN_RING];
        record->tid = FIRST_TID + (uint32_t)cpu;
        record->time_ns = played_ns + i * NS_PER_MS - (int64_t)(hash_u64(cpu) % NS_PER_MS);
    }
    perf_records_drain(&ring, NS_PER_MS, (uint32_t)cpu, &(struct duplicate_filter){ 0 },
                       &weights[cpu], NULL, NULL, queue);
}

// When this comes late the play falls behind, and no ring overflows: on a machine so wide, the
// drainer would have a CPU to itself.
static void drain(struct source *source, struct event_queue *queue)
{
    (void)source;
    int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t ticks = MIN((monotonic_ns() - played_ns) / NS_PER_MS, MOST_TICKS_IN_DRAIN);
    for (size_t cpu = 0; cpu < cpus; cpu++) {
        weights[cpu].stride = perf_pace_stride(&pace, queue);
        play(cpu, ticks, queue);
    }
    perf_pace_report(&pace, 0, queue);
    played_ns += ticks * NS_PER_MS;
    draining_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

static void destroy(struct source *source)
{
    (void)source;
    for (size_t cpu = 0; cpu < cpus; cpu++)
        tick_weights_deinit(&weights[cpu]);
    free(weights);
}

static int64_t tracking_ns, building_ns;

static void note_tracking(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    (void)feature, (void)tracker, (void)time_ns;
    tracking_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void note_building(struct feature *feature, struct builder *builder, bool final)
{
    (void)feature, (void)builder, (void) final;
    building_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

int main(int argc, char **argv)
{
    struct source source = {
        .drain = drain, .destroy = destroy, .wake_fd = -1, .longest_wait_ns = 2 * NS_PER_MS
    };
    struct engine engine = {
        .source = &source, .period_ns = NS_PER_MS, .sees_every_process = true, .sees_switches = true
    };
    struct error error = { "usage: width CPUS SECONDS OUTPUT" };
    struct recorder *recorder = argc == 4 ? recorder_create(argv[3], &engine, &error) : NULL;
    if (!recorder)
        return fprintf(stderr, "%s\n", error.message) > 0;
    cpus = strtoul(argv[1], NULL, 10);
    weights = xcalloc(cpus, sizeof *weights);
    stack_top = (uint64_t)argv;
    if (!descend(SHARED_LEVELS))
        return 1;

    struct pipeline *pipeline = &recorder->pipeline;
    string_vec settings = { 0 };
    vec_push(&recorder->sources, &source);
    features_add(pipeline, &recorder->sources, &(struct record_options){ .command = argv }, 0,
                 &settings);
    static struct feature clocks = { .finishing = note_tracking, .checkpoint = note_building };
    pipeline_add_feature(pipeline, &clocks);
    pipeline_begin(pipeline, 0);
    played_ns = pipeline->builder.start_ns;
    recorder_start(recorder);
    sleep((unsigned)strtoul(argv[2], NULL, 10));
    recorder_stop(recorder, 0);

    double taken = (double)profile_tally(pipeline->builder.profile, TALLY_STACKS);
    printf("%.3f %.3f %.3f %.3f\n", (double)draining_ns / 1e3 / taken,
           (double)tracking_ns / 1e3 / taken, (double)building_ns / 1e3 / taken,
           (double)cpus * (double)(played_ns - pipeline->builder.start_ns) / NS_PER_S);
    bool written = pipeline_write(pipeline, &error);
    recorder_destroy(recorder);
    string_vec_free(&settings);
    return !written;
}
