// Where the masters of one thread pool have lately been, and so which call a worker was working
// for.
//
// A master stays inside its call for as long as a worker has a job from it. So the job's spawner is
// that of the nearest sighting, before or after, of a master that could have given it:
//
//     master   a  a  a  a  .  .  b  b  b      a, b: sighted inside the pool, under that caller
//     worker    ^  ^  ^  ^      ^  ^  ^       ^: a job
//               a  a  a  a      b  b  b
//
// Calls may be far shorter than the time between samples. They are then told apart by the functions
// that they run, which a master runs too. Between calls that run the same ones, the nearest is
// right only on average, and the answer is an estimate.
#pragma once

#include "os/clock.h"
#include "record/spawners.h"

// A job's spawner is sought this far on either side of it.
#define MASTERS_REACH_NS (250 * NS_PER_MS)

enum {
    JOB_FUNCTIONS = 4
};

// A moment of a worker's work.
struct pool_job {
    struct masters *masters;
    int64_t time_ns;
    uint32_t tid, master_tid; // the second is the likeliest master, or 0
    bool is_long;             // the worker's last few stacks had the same first function
    // The first that the pool called, and those that it called in turn; then 0.
    uint64_t functions[JOB_FUNCTIONS];
};

// A moment at which a master was inside the pool.
struct sighting {
    int64_t time_ns;
    uint32_t tid;
    const struct spawner *caller; // ends in the call to the pool
    struct pool_job own_job;      // if the master is itself a worker; else its `masters` is NULL
};

// `{0}` is a new one.
struct masters {
    VEC(struct sighting) sightings; // in order of time
    struct u64_map counts;          // how often a caller, or a place of call, ran each function
};

void masters_deinit(struct masters *masters);

// `functions` are those that the master was running for that call, if any.
void masters_add(struct masters *masters, struct sighting sighting, const uint64_t *functions,
                 size_t count);
// Whether a call from that place has been seen to run a function.
bool masters_know_call(const struct masters *masters, const struct site *call);
// Drops the sightings that no job from `time_ns` on can need.
void masters_forget(struct masters *masters, int64_t time_ns);

// Ask once the sightings within reach of the job are in.
struct spawner_link masters_find_spawner(const struct pool_job *job, struct spawners *spawners);
