// Turns the agent's records into events. An event is `struct event`, the record's payload as it
// came, and then its text with a NUL added, or its snapshot.
#include "capture/agent/ring.h"
#include "protocol/heap.h"
#include "protocol/regions.h"
#include "protocol/tasks.h"
#include "protocol/timer.h"

#define MOST_CPU_NS (INT64_C(1) << 56)

enum record_ending {
    ENDS_PLAIN,
    ENDS_IN_TEXT,
    ENDS_IN_STACK
};

struct record_shape {
    enum event_kind event_kind;
    uint32_t payload_size;
    enum record_ending ending;
    void (*repair)(struct event *event); // makes untrusted fields safe to use; may be NULL
};

static void repair_sample(struct event *event)
{
    struct agent_sample sent;
    memcpy(&sent, event + 1, sizeof sent);
    struct sample_event *sample = (struct sample_event *)event;
    sample->cpu_ns = MIN(MAX(sent.cpu_ns, 0), MOST_CPU_NS);
    sample->in_kernel = sent.in_kernel != 0;
}

static void repair_cpu_report(struct event *event)
{
    struct cpu_report *report = &((struct cpu_report_event *)event)->report;
    report->cpu_ns = MIN(MAX(report->cpu_ns, 0), MOST_CPU_NS);
}

// In a pid namespace, a thread that ended before it was looked up has its process's id.
static void repair_thread_exit(struct event *event)
{
    if (event->tid == event->pid)
        event->pid = 0;
}

static void repair_thread_start(struct event *event)
{
    ((struct fork_event *)event)->parent_pid = event->pid;
    repair_thread_exit(event);
}

_Static_assert(offsetof(struct sample_event, snapshot) ==
                   sizeof(struct event) + sizeof(struct agent_sample),
               "a sample's payload must fill the start of its event");

static const struct record_shape shapes[RECORD_KIND_COUNT] = {
    [RECORD_SAMPLE] = { EVENT_SAMPLE, sizeof(struct agent_sample), ENDS_IN_STACK, repair_sample },
    [RECORD_EXEC] = { EVENT_EXEC, EVENT_PAYLOAD_SIZE(struct name_event), ENDS_PLAIN, NULL },
    [RECORD_FORK] = { EVENT_FORK, EVENT_PAYLOAD_SIZE(struct fork_event), ENDS_PLAIN, NULL },
    [RECORD_THREAD_START] = { EVENT_FORK, EVENT_PAYLOAD_SIZE(struct fork_event), ENDS_PLAIN,
                              repair_thread_start },
    [RECORD_THREAD_NAME] = { EVENT_THREAD_NAME, EVENT_PAYLOAD_SIZE(struct name_event), ENDS_PLAIN,
                             NULL },
    [RECORD_THREAD_EXIT] = { EVENT_THREAD_EXIT, 0, ENDS_PLAIN, repair_thread_exit },
    [RECORD_MAP] = { EVENT_MAP, EVENT_PAYLOAD_SIZE(struct map_event), ENDS_IN_TEXT, NULL },
    [RECORD_CPU] = { EVENT_CPU_REPORT, sizeof(struct cpu_report), ENDS_PLAIN, repair_cpu_report },
    [RECORD_LAUNCH] = { EVENT_LAUNCH, sizeof(struct launch), ENDS_IN_TEXT, NULL },
    [RECORD_TASK_HOOKS] = { EVENT_TASK_HOOKS, sizeof(struct task_hooks_start), ENDS_PLAIN, NULL },
    [RECORD_SPAWNER] = { EVENT_SPAWNER, sizeof(struct task_spawner), ENDS_IN_STACK, NULL },
    [RECORD_HEAP_START] = { EVENT_HEAP_START, sizeof(struct heap_start), ENDS_PLAIN, NULL },
    [RECORD_HEAP_STUB] = { EVENT_HEAP_STUB, sizeof(struct heap_stub_origin), ENDS_PLAIN, NULL },
    [RECORD_HEAP_PROBLEM] = { EVENT_HEAP_PROBLEM, 0, ENDS_IN_TEXT, NULL },
    [RECORD_HEAP_ALLOCATION] = { EVENT_HEAP_ALLOCATION, sizeof(struct heap_allocation),
                                 ENDS_IN_STACK, NULL },
    [RECORD_HEAP_TYPE] = { EVENT_HEAP_TYPE, sizeof(struct heap_type), ENDS_IN_TEXT, NULL },
    [RECORD_HEAP_COLLECTION] = { EVENT_HEAP_COLLECTION, sizeof(struct heap_collection), ENDS_PLAIN,
                                 NULL },
    [RECORD_HEAP_ENDING] = { EVENT_HEAP_ENDING, 0, ENDS_PLAIN, NULL },
    [RECORD_HEAP_FREE] = { EVENT_HEAP_FREE, sizeof(struct heap_free), ENDS_PLAIN, NULL },
    [RECORD_REGION_LOG] = { EVENT_REGION_LOG, sizeof(struct region_log_start), ENDS_PLAIN, NULL },
    [RECORD_REGION_NAME] = { EVENT_REGION_NAME, sizeof(struct region_name_id), ENDS_IN_TEXT, NULL },
    [RECORD_REGION_GAP] = { EVENT_REGION_GAP, 0, ENDS_PLAIN, NULL },
    [RECORD_THREAD_TITLE] = { EVENT_THREAD_TITLE, 0, ENDS_IN_TEXT, NULL },
    [RECORD_PAUSE] = { EVENT_PAUSE, sizeof(struct pause_change), ENDS_PLAIN, NULL },
    [RECORD_WITHDRAWAL] = { EVENT_WITHDRAWAL, sizeof(struct withdrawal), ENDS_PLAIN, NULL },
    [RECORD_JIT] = { EVENT_JIT, sizeof(struct jit_notice), ENDS_IN_TEXT, NULL },
};

static void fill_snapshot(struct snapshot *snapshot, struct bytes from)
{
    memcpy(&snapshot->registers, from.data, sizeof snapshot->registers);
    snapshot->registers.known = (snapshot->registers.known & ALL_REGISTERS) | ESSENTIAL_REGISTERS;
    snapshot->stack_size = from.size - sizeof snapshot->registers;
    memcpy(snapshot + 1, from.data + sizeof snapshot->registers, snapshot->stack_size);
}

// Their writers wait while the queue is congested. A lost free would look like a leak, and a lost
// resume would leave the recording paused. A spawner is sent only once, and not at all while
// the queue is congested.
static bool must_keep(enum event_kind kind)
{
    return (kind >= EVENT_HEAP_ALLOCATION && kind <= EVENT_HEAP_FREE) || kind == EVENT_PAUSE ||
           kind == EVENT_JIT || kind == EVENT_TASK_HOOKS || kind == EVENT_SPAWNER ||
           kind == EVENT_WITHDRAWAL;
}

bool agent_record_to_event(const struct agent_record *header, struct bytes body, uint32_t pid,
                           struct event_queue *queue)
{
    const struct record_shape *shape = &shapes[header->kind];
    bool has_stack = shape->ending == ENDS_IN_STACK;
    if (body.size < shape->payload_size + (has_stack ? sizeof(struct registers) : 0))
        return false;
    struct bytes rest = { body.data + shape->payload_size, body.size - shape->payload_size };
    size_t size = sizeof(struct event) + shape->payload_size;
    if (has_stack)
        size += sizeof(struct snapshot) + rest.size - sizeof(struct registers);
    else if (shape->ending == ENDS_IN_TEXT)
        size += rest.size + 1;

    struct event *event = must_keep(shape->event_kind)
                              ? event_queue_keep(queue, shape->event_kind, size)
                              : event_queue_add(queue, shape->event_kind, size);
    if (!event)
        return true;
    event->time_ns = header->time_ns;
    event->pid = pid;
    event->tid = header->tid;
    void *ending = mempcpy(event + 1, body.data, shape->payload_size);
    if (has_stack)
        fill_snapshot(ending, rest);
    else if (shape->ending == ENDS_IN_TEXT)
        *(char *)mempcpy(ending, rest.data, rest.size) = 0;
    if (shape->repair)
        shape->repair(event);
    return true;
}
