// Takes a single sample of a thread that is running. Unlike a debugger's stop, the kernel's
// interrupt can end no system call early.
#pragma once

#include "capture/event.h"
#include "capture/perf/ring.h"

// `{0}` is a closed one.
struct one_sample {
    int fd;
    struct perf_ring ring;
};

// On failure `errno` holds the cause, as for perf_describe_failure.
bool one_sample_open(struct one_sample *sampler, uint32_t tid);
void one_sample_close(struct one_sample *sampler);

static inline bool one_sample_is_open(const struct one_sample *sampler)
{
    return sampler->ring.header;
}

// NULL until the thread has run. The caller frees it.
struct snapshot *one_sample_take(const struct one_sample *sampler, int64_t *time_ns);
