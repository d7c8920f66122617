// What is asked of the kernel's perf events, and how their records become events.
#pragma once

#include "capture/linux/process_tree.h"
#include "capture/perf/duplicates.h"
#include "capture/perf/ring.h"
#include "capture/perf/weights.h"
#include "capture/source.h"

// A record's size is 16 bits wide. This leaves room for the registers.
enum {
    PERF_SAMPLE_OVERHEAD = 120 + 8 * REGISTER_COUNT,
    PERF_LARGEST_STACK_COPY = 65536 - PERF_SAMPLE_OVERHEAD
};

// As perf_event_open.
int perf_open_event(const struct perf_event_attr *attributes, uint32_t tid, int cpu, int group_fd);
// Whether events that a recording can do without must leave the descriptors after `fd` to others.
bool perf_descriptors_are_scarce(int fd);

// The event that takes samples.
struct perf_event_attr perf_sampling_attributes(int64_t period_ns, uint32_t stack_copy,
                                                bool with_kernel);
// These give clues to kernel time, and write to the ring of the `sampling` event.
struct perf_event_attr perf_fault_attributes(const struct perf_event_attr *sampling,
                                             enum kernel_clue clue, int64_t faults);
struct perf_event_attr perf_breakpoint_attributes(const struct perf_event_attr *sampling,
                                                  uint64_t address);
// The event that does nothing.
struct perf_event_attr perf_inert_attributes(void);
// The event that reports threads, maps and context switches. It has a ring of its own, so that
// none of these is lost when samples overflow theirs.
struct perf_event_attr perf_tracking_attributes(void);

// The threads that a drain saw start and end.
struct thread_changes {
    VEC(struct thread_start {
        struct tree_thread thread;
        uint32_t creator;
    }) started;
    u32_vec ended;
    uint64_t preempted; // a bit for each thread that lost its CPU, by its id modulo 64
    uint32_t last_preempted;
};

static inline void thread_changes_deinit(struct thread_changes *changes)
{
    vec_free(&changes->started);
    vec_free(&changes->ended);
}

// Whose record it is. It begins a sample, and ends any other record.
struct stamp {
    uint32_t pid, tid;
    int64_t time_ns;
    uint64_t event_id;
};

struct stamp perf_record_stamp(const struct perf_ring *ring, uint64_t position,
                               struct perf_event_header header);

// The end of a sample's record: the thread's registers, and the copy of its stack.
struct sampled_state {
    struct {
        uint64_t abi, registers[REGISTER_COUNT], stack_room;
    } fixed;
    uint64_t stack_position;
    uint32_t stack_size;
};

// It lies from `position` up to `end`.
struct sampled_state perf_sampled_state(const struct perf_ring *ring, uint64_t position,
                                        uint64_t end);
// The snapshot must have room for `stack_size` bytes after it.
void perf_copy_snapshot(const struct perf_ring *ring, const struct sampled_state *state,
                        struct snapshot *snapshot);

struct counter_ring;

// `period_ns` is 0 for a tracking event's ring. `counters` may be NULL.
void perf_records_drain(const struct perf_ring *ring, int64_t period_ns, uint32_t cpu,
                        struct duplicate_filter *duplicates, struct tick_weights *weights,
                        struct counter_ring *counters, struct thread_changes *changes,
                        struct event_queue *queue);
