// Where a process stands in a parallel job, by the variables that its launcher set.
#pragma once

#include "base/memory.h"

// A Chapel program for several locales is a launcher, and the program proper has this suffix.
#define CHAPEL_REAL_SUFFIX "_real"

struct job_place {
    bool has_rank;
    bool is_shared; // other ranks run beside it, or may
    uint32_t rank;
    uint32_t size;    // 0 when unknown
    bool is_in_array; // of Slurm's: other tasks run the same script, and each has the same ranks
    uint32_t task;
};

// `environment` is "NAME=VALUE" strings, each with its NUL, as a target gives them.
struct job_place job_place_in(struct bytes environment);
struct job_place job_place_of_self(void);
