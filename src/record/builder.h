// Owns the profile of a recording. Its thread does all the slow work: it applies notes, names
// their frames, and writes checkpoints.
#pragma once

#include "profile/profile.h"
#include "record/late_labels.h"
#include "record/note.h"

// An amount of a thread's wall time. The times are the profile's.
struct wall_time {
    const struct owner *owner;
    uint32_t sample;
    int64_t amount_ns, start_ns, duration_ns;
};

struct builder {
    struct profile *profile;
    struct namer *namer;
    struct categorizer *categorizer;
    int64_t start_ns;    // the target's time at the profile's start
    int64_t tree_cpu_ns; // for the final checkpoint: what all processes used, or 0 when unknown

    // How much of the profile the file has, and whether any of that has changed since. A checkpoint
    // can only add, so the file must then be written anew.
    size_t saved_samples, saved_locations, saved_processes;
    bool revised_saved;

    // For a feature that derives a metric of its own from wall time. May be NULL.
    void (*observe_wall)(void *observer, struct builder *builder, const struct wall_time *time);
    void *wall_observer;

    str_id host;
    struct u64_map label_sets; // a hash of owner and category → index in `owners`, plus 1
    VEC(struct known_owner {
        struct owner owner;
        str_id category;
        uint32_t label_set;
    }) owners;
    struct u64_map ids; // the pids and tids that have labels
    bool ids_ran_out;
    struct late_labels late;
    struct u64_map broken_off; // a mapping → the stacks that ended in its code for want of a rule
    // Stacks share most of their outer frames with the one before.
    VEC(struct recent_frame {
        const struct site *site;
        uint32_t stack;
    }) recent;
    uint32_t recent_base;                        // the stack that those stand on
    int64_t stacks, truncated, spliced, unnamed; // not yet in the profile's tallies
    int64_t by_spawner[SPAWNER_PROMISED];        // nor are these
};

void builder_init(struct builder *builder);
// Leaves `profile` to the caller.
void builder_deinit(struct builder *builder);

void builder_apply(struct builder *builder, struct bytes notes);

// The note's stack, under [truncated] if it is that, and under its spawner's. Counts it among the
// captured stacks.
uint32_t builder_stack(struct builder *builder, const struct note *note);
// The owner of a running thread's note, with the labels that follow from its stack. Counts it if it
// lacks the label that its category should have.
struct owner builder_running_owner(struct builder *builder, const struct note *note,
                                   uint32_t stack);
// The stack with a synthetic frame, such as FRAME_KERNEL, as its new leaf.
uint32_t builder_stack_with(struct builder *builder, uint32_t stack, const char *frame);
// `category` is 0 for none.
uint32_t builder_labels(struct builder *builder, const struct owner *owner, str_id category);

// All that goes into the `wall` metric goes through this.
void builder_add_wall(struct builder *builder, uint32_t metric, struct wall_time time);

// False once so many processes and threads have come and gone that new ones go by name alone.
bool builder_tells_apart(struct builder *builder, uint32_t id);

// A CLOCK_MONOTONIC time as the profile counts it.
static inline int64_t builder_time(const struct builder *builder, int64_t time_ns)
{
    return time_ns - builder->start_ns;
}

void builder_add_late_label(struct builder *builder, struct late_label label);
// A new process has that pid, so what was learnt of the last one ends here.
void builder_reuse_pid(struct builder *builder, uint32_t pid);

// Brings the profile's tallies up to date, and names the code that was announced late.
void builder_settle(struct builder *builder);
void builder_mark_saved(struct builder *builder);
