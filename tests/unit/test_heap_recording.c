// Scripted recordings of the heap: what a killed recorder leaves, and pids that are used again.
#include "features/heap/heap.h"
#include "protocol/heap.h"
#include "scripted/script.h"
#include "unit.h"

enum {
    PID = ID(1)
};

static struct source *agents;

// Every allocation is sampled, and no agent ever joins.
static struct script *start(void)
{
    struct engine engine = { .period_ns = NS_PER_MS, .sees_every_process = true };
    struct script *script = script_begin(&engine, (struct record_options){ 0 });
    struct error error;
    struct agent_source *source = agent_source_create(0, &error);
    assert_non_null(source);
    agents = agent_source_as_source(source);
    struct feature *heap = heap_feature_create(source, 1, true);
    pipeline_add_feature(&script->pipeline, heap);
    heap->prepare(heap, &script->pipeline.builder);
    return script;
}

static void end(struct script *script)
{
    agents->destroy(agents);
    script_destroy(script);
}

// Returns the payload.
static void *heap_event(struct script *script, double ms, enum event_kind kind, size_t size)
{
    return (struct event *)script_event(script, ms, PID, PID, kind, sizeof(struct event) + size) +
           1;
}

static void start_process(struct script *script, double ms, const char *name)
{
    script_exec(script, ms, PID, name);
    struct heap_start *hooks = heap_event(script, ms + 1, EVENT_HEAP_START, sizeof *hooks);
    hooks->coverage = COVERS_NATIVE;
}

// Rows show bytes in millions, as they do nanoseconds.
static void allocate(struct script *script, double ms, uint64_t id, uint64_t millions)
{
    uint64_t size = millions * 1000000;
    const struct snapshot *stack = stacks_get(STACK_ALPHA);
    size_t stack_size = sizeof *stack + stack->stack_size;
    struct heap_allocation *sample =
        heap_event(script, ms, EVENT_HEAP_ALLOCATION, sizeof *sample + stack_size);
    *sample = (struct heap_allocation){ id, size, size, HEAP_HELD, 0 };
    memcpy(sample + 1, stack, stack_size);
}

static void release(struct script *script, double ms, uint64_t id)
{
    *(struct heap_free *)heap_event(script, ms, EVENT_HEAP_FREE, sizeof(struct heap_free)) =
        (struct heap_free){ id };
}

static void lose(struct script *script, double ms, uint64_t count)
{
    struct agent_lost_event *lost =
        script_event(script, ms, PID, PID, EVENT_AGENT_LOST, sizeof *lost);
    lost->count = count;
    lost->record_kind = RECORD_HEAP_FREE;
}

TEST(every_checkpoint_tells_of_lost_records)
{
    struct script *script = start();
    start_process(script, 0, "app");
    lose(script, 5, 3);
    script_checkpoint(script, 100);
    assert_string_equal(script_findings(script), "heap-records-lost 3\n");
    lose(script, 105, 4);
    script_checkpoint(script, 200);
    assert_string_equal(script_findings(script), "heap-records-lost 7\n");
    script_finish(script, 300);
    end(script);
}

TEST(a_process_frees_nothing_of_an_earlier_one_with_its_pid)
{
    struct script *script = start();
    start_process(script, 0, "first");
    allocate(script, 2, 1, 100);
    allocate(script, 3, 2, 20);
    script_exit(script, 4, PID, PID);
    start_process(script, 50, "second");
    release(script, 52, 2);
    allocate(script, 53, 1, 7);
    allocate(script, 54, 3, 5);
    release(script, 55, 1);
    script_finish(script, 100);
    EXPECT_ROWS(script, METRIC_INUSE_SPACE, "process",
                "first outer;alpha 120\nsecond outer;alpha 5\n");
    end(script);
}

int main(int argc, char **argv)
{
    (void)argc;
    stacks_capture(argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_checkpoint_tells_of_lost_records),
        cmocka_unit_test(a_process_frees_nothing_of_an_earlier_one_with_its_pid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
