// Tries each thing that Auger relies on, as this user on this machine.
#pragma once

#include "base/memory.h"

enum verdict {
    VERDICT_WORKS,
    VERDICT_LIMITED,
    VERDICT_FAILS,
    VERDICT_SKIPPED // what it builds on is missing
};

struct diagnosis {
    enum verdict verdict;
    char detail[1024];
    char remedy[512]; // "" when there is nothing to do
};

// What the checks so far have shown.
struct machine {
    bool has_perf, has_timer;
};

struct check {
    const char *name;
    void (*run)(struct machine *machine, struct diagnosis *diagnosis);
};

// In the order in which to run them. The last has no name.
extern const struct check all_checks[];

// What the checks record: `auger doctor` with this option runs doctor_exercise.
#define EXERCISE_OPTION "exercise"
// Spends some CPU time and memory. Returns the exit code.
int doctor_exercise(void);
