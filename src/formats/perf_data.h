// What the parts of the perf.data reader share.
//
// perf_data_read.c finds the records in a file or a pipe and puts them in order.
// perf_data_records.c knows what each one says.
#pragma once

#include "base/cursor.h"
#include "formats/perf_processes.h"
#include "formats/perf_samples.h"
#include "formats/stack_unwinder.h"
#include "formats/stream.h"

#include <inttypes.h>

#define BY_PERF_SCRIPT "; use `perf script -i FILE | auger top -`"

// The numbers are those of the kernel's ABI, and of perf's own additions to it.
enum record_type {
    RECORD_MMAP = 1,
    RECORD_LOST = 2,
    RECORD_COMM = 3,
    RECORD_FORK = 7,
    RECORD_SAMPLE = 9,
    RECORD_MMAP2 = 10,
    RECORD_LOST_SAMPLES = 13,
    RECORD_DEFERRED_CHAIN = 22,
    RECORD_ATTRIBUTES = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_HARDWARE_TRACE = 71,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};

struct event {
    uint64_t fields, counter_fields, register_mask, period;
    bool tags_all_records, is_clock, copies_stacks;
    uint32_t metric; // or 0
    str_id name;
};

struct record {
    uint32_t type;
    uint16_t misc;
    struct cursor body;
};

struct held_record {
    uint64_t time;
    size_t offset;
};

struct data_reader {
    struct profile *profile;
    struct stream *input;
    uint64_t position;
    VEC(struct event) events;
    struct u64_map event_of_id, counter_of_id, build_id_of_file;
    struct perf_processes processes;
    struct perf_samples samples;
    buffer held_bytes;
    VEC(struct held_record) held;
    uint64_t newest_time, settled_time;
    u32_vec locations; // of the sample being read, from the leaf
    const struct stack_unwinder *unwinder;
    void *unwinder_state;
    u64_vec unwound;
    int64_t lost_records, lost_samples, truncated;
    bool is_cut_off;
};

static inline bool damaged(const struct data_reader *reader, const char *what, struct error *error)
{
    return error_set(error, "damaged perf.data before byte %" PRIu64 ": %s; copy it again",
                     reader->position, what);
}

static inline uint64_t word_if(struct cursor *cursor, uint64_t present)
{
    return present ? cursor_u64(cursor) : 0;
}

// `ids` are those by which records name the event.
bool perf_data_add_event(struct data_reader *reader, struct cursor attributes, struct cursor ids,
                         struct error *error);
// These two take a sample, a mapping, a new name or a fork, once there is an event.
// The time is 0 when the record has none.
uint64_t perf_data_time_of(const struct data_reader *reader, struct record record);
bool perf_data_use_record(struct data_reader *reader, struct record record, struct error *error);
void perf_data_add_build_id(struct data_reader *reader, struct record record);
