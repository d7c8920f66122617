// The builder's half of the CPU feature: it gives each amount of CPU time its stack and category,
// and adds it to the profile.
#pragma once

#include "capture/engine.h"
#include "record/tracker.h"

struct cpu_books {
    int64_t period_ns;
    bool sees_every_process, as_wall_too;
    bool was_paused; // the tracker's, until it is done

    uint32_t samples_metric, cpu_metric, wall_metric;
    int64_t ticks, weighted_ticks; // all, and those counted at a lowered rate
    int64_t lost_ticks, unreported_losses;
    // By the tid of a living thread: the categories of its last two samples, if it was polling.
    struct u64_map polling;
};

struct cpu_booking {
    struct owner owner;
    int64_t time_ns;           // of a sample, or the end of an estimate
    const struct trace *trace; // NULL when the stack is not known
    const char *leaf;          // a synthetic frame, or NULL
    int64_t samples, cpu_ns;
    bool is_estimate;
    bool is_weighted; // at a lowered rate, where one sample stands for several
};

// On the tracker's thread.
void cpu_books_post(struct cpu_books *books, struct tracker *tracker, struct cpu_booking booking);
// Time that led up to `time_ns`, and that no sample describes.
void cpu_books_post_estimate(struct cpu_books *books, struct tracker *tracker, struct owner owner,
                             int64_t time_ns, const char *frame, int64_t cpu_ns);
// A thread's time after its last tick.
void cpu_books_post_rest(struct cpu_books *books, struct tracker *tracker, struct owner owner,
                         int64_t time_ns, int64_t cpu_ns, bool at_lowered_rate);
void cpu_books_post_steal_time(struct cpu_books *books, struct tracker *tracker, struct owner owner,
                               int64_t time_ns, int64_t stolen_ns);
void cpu_books_post_thread_end(struct cpu_books *books, struct tracker *tracker,
                               struct owner owner);

// On the builder's.
void cpu_books_prepare(struct cpu_books *books, struct builder *builder);
void cpu_books_checkpoint(struct cpu_books *books, struct builder *builder, bool final);
void cpu_books_deinit(struct cpu_books *books);
