// A program that scribbles on its agent's ring. Each part of the input is a record: a kind, a way
// to damage the ring, a thread, and a body. They go all the way into a profile.
#include "fuzz.h"

#include "capture/agent/ring.h"
#include "capture/agent/source.h"
#include "features/cpu/cpu.h"
#include "features/heap/heap.h"
#include "features/regions/announced_code.h"
#include "features/regions/regions.h"
#include "formats/pprof_write.h"
#include "os/clock.h"
#include "record/recorder.h"

#include <unistd.h>

// Beyond the kernel's largest, so that no real process is looked at.
enum {
    PID = 5000000
};

static void write_record(struct agent_shared *shared, struct cursor part)
{
    uint32_t sequence = mark_sequence(shared->head), position = mark_position(shared->head);
    struct agent_record header = { .kind = cursor_u8(&part),
                                   .mark = shared->head,
                                   .time_ns = monotonic_ns() };
    uint8_t damage = cursor_u8(&part);
    header.tid = PID + cursor_u8(&part) % 4;
    uint64_t noise = damage < 6 && damage ? cursor_u64(&part) : 0;
    header.size = damage == 1 ? (uint32_t)noise : (uint32_t)(sizeof header + part.left);
    header.time_ns = damage == 2 ? (int64_t)noise : header.time_ns;
    uint8_t *start = shared->bytes + position % AGENT_RING_BYTES;
    memcpy(start, &header, sizeof header);
    if (part.left)
        memcpy(start + sizeof header, part.at, part.left);
    shared->slots[sequence % AGENT_RING_SLOTS] =
        damage == 3 ? noise : ring_mark(sequence + 1, position);
    shared->head =
        damage == 4
            ? noise
            : ring_mark(sequence + 1, position + (uint32_t)note_padded(sizeof header + part.left));
    shared->dropped[header.kind % RECORD_KIND_COUNT] += damage == 5 ? noise : 0;
}

static void digest(struct recorder *recorder)
{
    event_queue_close(recorder->queue);
    for (struct event_batch batch; event_queue_next(recorder->queue, &batch);)
        tracker_handle_batch(&recorder->pipeline.tracker, &batch);
    tracker_finish(&recorder->pipeline.tracker, monotonic_ns());
    builder_apply(&recorder->pipeline.builder, buffer_bytes(&recorder->pipeline.mailbox.notes));
    pipeline_complete(&recorder->pipeline, monotonic_ns());
    AUTO_VEC buffer file = { 0 };
    pprof_write(recorder->pipeline.builder.profile, &file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct engine engine = { .period_ns = NS_PER_MS, .sees_every_process = true };
    struct recorder *recorder = recorder_create("/dev/null", &engine, &error);
    struct agent_source *agents = recorder->pipeline.tracker.agents =
        agent_source_create(0, &error);
    REQUIRE(agents);
    vec_push(&recorder->sources, agent_source_as_source(agents));
    pipeline_add_feature(&recorder->pipeline, regions_feature_create(&recorder->pipeline.tracker));
    pipeline_add_feature(&recorder->pipeline, announced_code_create());
    pipeline_add_feature(&recorder->pipeline,
                         cpu_feature_create(&recorder->pipeline.tracker, false));
    pipeline_add_feature(&recorder->pipeline, heap_feature_create(agents, 4096, false));
    pipeline_begin(&recorder->pipeline, 0);

    struct agent_ring ring;
    int fd = agent_ring_init(&ring, PID, agent_source_settings(agents));
    REQUIRE(fd >= 0);
    close(fd);
    struct cursor input = cursor_over((struct bytes){ data, size });
    for (size_t count = 1; input.left; count++) {
        write_record(ring.shared, cursor_over(next_part(&input)));
        if (count % 3 == 0 || !input.left)
            agent_ring_drain(&ring, recorder->queue);
    }
    event_queue_publish(recorder->queue, monotonic_ns());
    digest(recorder);
    agent_ring_deinit(&ring);
    recorder_destroy(recorder);
    return 0;
}
