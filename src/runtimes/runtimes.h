// What Auger knows about language runtimes, asked of all of them at once. Each is one file or
// folder behind the table of runtime.h. Any thread may call these.
#pragma once

#include "arch/code.h"
#include "base/buffer.h"
#include "profile/profile.h"
#include "profile/raw_function.h"
#include "symbols/source/sources.h"
#include "unwind/sample_labels.h"

// Appends "NAME=VALUE" settings that make runtimes publish their JIT code.
void runtimes_environment(string_vec *settings);

// The names of functions that tasks start in, which have no caller. NULL past the last.
const char *runtimes_task_entry(size_t index);

// Cleans the name and file of a function that belongs to a runtime, and sets its origin.
refine_function runtimes_refine_function;
// Sets the origin of a function that a language's own profiler has named.
refine_function runtimes_adopt_function;

// If this binary belongs to a runtime with a JIT: how to have it publish its code. Else NULL.
const char *runtimes_naming_advice(const char *path);

// Takes out, in place, the numbers that a runtime's compiler gives differently in each run.
void runtimes_drop_counters(char *name);

// Frames that act on behalf of their callers, so that a summary is better without them.
enum plumbing {
    PLUMBING_OF_WAITS,       // locks, channels and schedulers, in which every wait ends
    PLUMBING_OF_ALLOCATIONS, // the containers of a language with a garbage collector
    PLUMBING_OF_PARKING,     // where a thread stays when it has no task to run
    PLUMBING_KINDS
};

// A regular expression for the `hide` filter. The caller frees it.
char *runtimes_plumbing_pattern(enum plumbing kind);

// For `struct source_options`: where all runtimes keep their libraries' text.
extern const struct library_sources runtimes_library_sources;
// Whether a source file or a binary belongs to the system, a toolchain or an installed package.
bool runtimes_is_library_file(const char *path);
// Whether a managed function's file comes with the language itself.
bool runtimes_is_standard_file(const char *path);

// A short program that shows whether a runtime publishes its JIT code, for `auger doctor`.
struct jit_trial {
    const char *title, *program;  // the runtime's name, and its program on PATH
    const char *const *arguments; // then NULL; the program prints its version
    const char *quick_arguments;  // with which it merely starts and ends, for a person to try
    const char *inlined_function; // is in the profile if all is well
    const char *advice;           // for when it is not
};

// NULL past the last.
const struct jit_trial *runtimes_jit_trial(size_t index);

// Works out what a stack was doing. It remembers each stack of its profile.
struct categorizer;
struct site;
struct categorizer *categorizer_create(struct profile *profile);
void categorizer_destroy(struct categorizer *categorizer);
// One of the CATEGORY_ values for a running thread.
str_id categorizer_category(struct categorizer *categorizer, uint32_t stack);
// Gives a running thread's sample the `detail` of its stack, unless it has one. It keeps or gets a
// `callee` only in dispatch. The texts last as long as the profile.
void categorizer_label(struct categorizer *categorizer, uint32_t stack,
                       struct sample_labels *labels);
// Shows it the machine code at a location, before any stack has that. The site must last as long
// as it is asked for categories. Stripped code that spins is known only in this way.
void categorizer_see_site(struct categorizer *categorizer, uint32_t location,
                          const struct site *site);

struct wait_cause {
    const char *category, *detail; // constants; `detail` may be NULL
};

// Why a thread is blocked: `by_system_call`, unless its stack says more.
struct wait_cause runtimes_wait_cause(const struct profile *profile, uint32_t stack,
                                      const char *by_system_call, bool may_be_idle);

// What a stack, of a thread or of a parked task, says of the task.
struct task_reading {
    bool is_task;       // and one that has not ended
    bool is_parked;     // the rest is set only then
    uint32_t stack;     // less the scheduler's frames, which belong to the thread
    uint32_t wait_site; // also less the call that entered the scheduler
    struct wait_cause cause;
    bool joins_queue; // so it has been woken if it is on no wait queue
    bool is_runtimes; // it runs none of the user's code, and waits for work
};

struct task_reading runtimes_read_task(const struct profile *profile, uint32_t stack);

// The user's innermost line of a stack, or else a package's. The texts are the profile's, or "".
struct wait_place {
    const char *file;
    uint32_t line;
    const char *function; // for a line in an anonymous one, its nearest caller with a name
    bool is_caller;
};

struct wait_place runtimes_wait_place(const struct profile *profile, uint32_t stack);
// "bank.jl:12 in debit"
void wait_place_add_text(buffer *out, struct wait_place place);
