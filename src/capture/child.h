// The recorded command: started as if Auger were not there, and watched until it ends. Only the
// main thread calls these.
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <signal.h>

// As with env(1).
enum {
    EXIT_RECORDER_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

struct child {
    pid_t pid;
    bool ended;
    int wait_status; // once it has ended
    int64_t cpu_ns;  // of the command and the descendants that it waited for

    int control_fd; // until it is released
    struct group_listener *listener;
    sigset_t original_mask;
};

// Forks a process that waits to run `argv`. Call it before any thread starts. From here on,
// signals are kept for child_wait.
bool child_prepare(struct child *child, char *const *argv, struct error *error);
// Lets it exec, with the "NAME=VALUE" settings added to its environment. Returns 0, or
// EXIT_CANNOT_RUN or EXIT_NOT_FOUND.
int child_release(struct child *child, const char *name, const string_vec *settings,
                  struct error *error);
// Passes signals on until the command ends, which gives true, or `deadline_ns` passes (0: never).
bool child_wait(struct child *child, int64_t deadline_ns);
// Ends a child that was never released, and lets the recorder take signals again.
void child_deinit(struct child *child);

// Returns the exit code that stands for a wait status. If a signal ended the command, the same
// signal ends this process, so that a shell's loop stops on Ctrl-C as it would without Auger.
int exit_like(int wait_status);
