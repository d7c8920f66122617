// One recorded process, as the sampler's thread sees it: it turns what it finds into events.
//
// A thread's CPU time is measured, and is owed to the profile until a sample finds the thread
// running. So a thread that has not run is left alone, one that is found waiting puts no time on
// its wait, and the total is true whatever the timer does. Time that no sample can stand for is
// reported as unsampled.
#pragma once

#include "capture/windows/outbox.h"

// What all processes share.
struct sampling {
    struct outbox outbox;
    int64_t period_ns;
    int64_t attached_ns; // CPU time from before this is not recorded; 0 for a command
    size_t most_stack;
    struct sample_event *sample; // with room for that
};

struct followed;

// Takes the handle over.
struct followed *followed_create(struct sampling *sampling, HANDLE handle);
void followed_destroy(struct followed *process);

// Finds new threads, and samples those that have run.
void followed_sample(struct followed *process);
// Reports exits and new names. False once the process has ended.
bool followed_review(struct followed *process, int64_t now_ns);
