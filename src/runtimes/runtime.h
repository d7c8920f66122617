// The table that each language runtime fills in, for src/runtimes alone; the rest of Auger asks
// runtimes.h. To add a runtime, define a constant `struct runtime` and list it in runtimes.c.
#pragma once

#include "runtimes/runtimes.h"
#include "runtimes/traits.h"

// How far below a frame its category holds.
enum reach {
    REACH_SELF,       // the frame, and what is inlined into it
    REACH_NATIVE,     // all that it calls, until managed code is reached
    REACH_ALL_NATIVE, // the same, and whatever those callees say
    REACH_ALL,        // all that it calls, except for an activity that interrupts
};

struct activity {
    const char *category; // a CATEGORY_ value, or NULL when the frame says nothing
    enum reach reach;
    bool interrupts; // it holds even below a frame with REACH_ALL, as a collection does
};

// What a frame adds to the category of those that it calls. Any member may be NULL.
struct finer_cause {
    const char *detail;
    // The detail holds for as long as this category does. Without one, it holds for all that the
    // frame calls, and over any other, except in the compiler.
    const char *within;
    const char *callee; // the function that this frame enters; it may point into the frame's name
};

// A frame of a profile. `module` is the file name of its binary, without the folder.
struct frame_identity {
    const char *name, *file, *module;
    enum origin origin;
};

// A frame's part in the stack of a blocked thread.
enum role {
    ROLE_PROGRAM,
    ROLE_SYSTEM,    // the C library, which any thread waits through
    ROLE_POOL,      // a thread with only these and the system's has no work
    ROLE_POOL_WAIT, // has no work if it blocks by itself, as opposed to in the program's code
    ROLE_PARKING,   // a scheduler that has no task to run
};

// How a frame's category fares against those of the frames that it called.
enum claim {
    CLAIM_USUAL,     // the innermost holds
    CLAIM_WEAK,      // a primitive that others are built on: any of its callers says more
    CLAIM_OVERRIDES, // built on channels or tasks, which are then no concern of the user's
};

struct waiting {
    enum role role;
    const char *category; // a CATEGORY_WAIT_ value that says more than the system call; or NULL
    const char *detail;
    enum claim claim;
    bool only_when_parked; // the category holds only if the task went on to park
    bool parks;            // it leads to the scheduler, even if the stack ends here
    bool joins_queue;      // the task is on a wait queue until it is woken
    bool is_contention;    // a thread that has no other task to run then waits too, and is not idle
    bool is_users;         // managed code from outside the language's own library
    bool is_anonymous;     // and one whose name tells nothing
    bool is_in_task, ends_task;
};

// Any member may be NULL. Lists end with NULL.
struct runtime {
    // Recording.
    const char *const *environment; // "NAME=VALUE" settings that make it publish its JIT code
    const char *task_entry; // a function of the executable that is the base of every task's stack
    const struct live_runtime *live; // see live.h
    const struct jit_trial *jit_trial;

    // Names. `refine` returns whether the function was this runtime's.
    bool (*refine)(struct raw_function *function, struct arena *scratch);
    // Like `refine`, for a function that the language's own profiler has named.
    bool (*adopt)(struct raw_function *function, struct arena *scratch);
    // Takes out, in place, the numbers in a symbol that differ from run to run.
    void (*drop_counters)(char *name);
    // How to get names for its JIT code, if `library` is a file name of this runtime's; or NULL.
    const char *(*naming_advice)(const char *library);

    // Categories.
    struct activity (*activity)(const struct frame_identity *frame);
    struct finer_cause (*finer_cause)(const struct frame_identity *frame);
    struct waiting (*waiting)(const struct frame_identity *frame);
    // Files, as for name_matches_any, that only hand out work. Any loop there that pauses the CPU
    // is a wait, whatever else it does.
    const char *const *schedulers;
    // By `enum plumbing`: a regular expression for the names, files or binaries of such frames.
    const char *plumbing[PLUMBING_KINDS];

    // Findings, as in traits.h. `traits` need not repeat what follows from the categories.
    unsigned (*traits)(const struct frame_identity *frame);
    const char *(*pool)(const struct frame_identity *frame);
    const char *(*advice)(const char *file, const char *topic);

    // Source text.
    const char *const *library_marks; // a path that holds one is a library's, not the user's own
    bool (*is_library_file)(const char *path); // for those that no mark tells
    // Whether a managed function's file comes with the language itself.
    bool (*is_standard_file)(const char *path);
    const struct library_sources *library_sources;
};

extern const struct runtime julia_runtime, javascript_runtime, thread_pool_runtime;
extern const struct runtime qthreads_runtime;
extern const struct runtime chapel_runtime, mpi_runtime, distributed_runtime, toolchain_runtime;
extern const struct runtime c_library_runtime;
extern const struct runtime python_runtime;
extern const struct collector julia_collector;   // see collector.h
extern const struct task_hooks julia_task_hooks; // see task_hooks.h

// The first answer of any runtime.
struct activity runtimes_activity(const struct frame_identity *frame);
struct finer_cause runtimes_finer_cause(const struct frame_identity *frame);
struct waiting runtimes_waiting(const struct frame_identity *frame);
bool runtimes_is_scheduler(const char *library);

// `patterns` ends with NULL. A pattern is a whole name, or with a final '*' a prefix.
bool name_matches_any(const char *name, const char *const *patterns);
