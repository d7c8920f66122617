// `auger doctor`: tries each thing that Auger relies on, as this user on this machine. What differs
// between operating systems is in a subfolder for each.
#pragma once

#include "doctor/trial.h"

#include <stdio.h>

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
    const struct engine_type *engine; // the best that works, or NULL
    const char *engine_title;         // what a sentence calls it
};

typedef void show_diagnosis(const char *name, const struct diagnosis *diagnosis);

// Runs every check, and shows each result as it comes.
struct machine doctor_examine(show_diagnosis *show);

// Appends the names that `record --event` takes here. On failure, `error` says why some are
// missing.
bool doctor_list_events(string_vec *names, struct error *error);

// The program that the checks record: `auger doctor` with this option runs doctor_exercise.
#define EXERCISE_OPTION "exercise"
// Spends some CPU time and memory. Returns the exit code.
int doctor_exercise(void);

// The rest is for writing checks.

struct check {
    const char *name;
    void (*run)(struct machine *machine, struct diagnosis *diagnosis);
};

// The operating system's, in the order in which to run them. The last has no name.
extern const struct check system_checks[];
// What to do on this system without Graphviz, and without a command that opens links.
extern const char dot_remedy[], browser_remedy[];

#define WORDS(...) ((char *const[]){ __VA_ARGS__, NULL })
#define REPORT(diagnosis, result, ...) \
    ((diagnosis)->verdict = (result),  \
     snprintf((diagnosis)->detail, sizeof(diagnosis)->detail, __VA_ARGS__))
#define ADVISE(diagnosis, ...) snprintf((diagnosis)->remedy, sizeof(diagnosis)->remedy, __VA_ARGS__)

// Fails the check with the recorder's own error or first warning, or else with `otherwise`.
void report_failure(struct diagnosis *diagnosis, struct trial *trial, const char *otherwise);

struct jit_trial;
// Records a runtime's trial, with `program` as the path of that runtime.
struct trial record_jit(const struct jit_trial *jit, char *program, const struct machine *machine);
