// The recorded command: started as if Auger were not there, and watched until it ends. Only the
// main thread calls these.
#pragma once

#include "base/error.h"
#include "base/vec.h"

// As with env(1).
enum {
    EXIT_RECORDER_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

// How the command ended.
struct child_ending {
    int exit_code;      // as a shell gives it: 128 + N for signal N
    int signal_number;  // that ended it, or 0
    bool was_shut_down; // as by a batch scheduler or a closing terminal
};

struct child {
    uint32_t pid; // where there is no fork, a placeholder until child_release
    bool ended;
    struct child_ending ending;    // once it has ended
    int64_t cpu_ns;                // of the command and the descendants that it waited for
    struct child_control *control; // the operating system's part
};

// Makes a process that waits to run `argv`. Call it before any thread starts. From here on,
// signals are kept for child_wait.
bool child_prepare(struct child *child, char *const *argv, struct error *error);
// Lets it exec, with the "NAME=VALUE" settings added to its environment. Returns 0, or
// EXIT_CANNOT_RUN or EXIT_NOT_FOUND.
int child_release(struct child *child, const char *name, const string_vec *settings,
                  struct error *error);
// Passes signals on until the command ends, which gives true, or `deadline_ns` passes (0: never).
bool child_wait(struct child *child, int64_t deadline_ns);
// Call it even if child_prepare failed. Ends a child that was never released, and lets the recorder
// take signals again.
void child_deinit(struct child *child);

// Returns the command's exit code. If a signal ended the command, the same signal ends this
// process, so that a shell's loop stops on Ctrl-C as it would without Auger.
int exit_like(struct child_ending ending);
