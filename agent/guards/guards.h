// Watches for the calls by which a program would come to harm from the agent's presence.
#pragma once

#include "core/agent.h"
#include "core/libc_hooks.h"

extern const struct hook seccomp_hooks[], locking_hooks[];

// False when the process starts under a seccomp filter that neither the recorder has, nor an agent
// has read. It makes only calls that the loader has just made.
bool seccomp_is_known_harmless(char **environment);

// The worst that a filter can do to a system call, whatever its arguments.
enum filter_verdict {
    FILTER_ALLOWS,
    FILTER_FAILS, // with an error number
    FILTER_PUNISHES
};
struct sock_fprog;
enum filter_verdict filter_judge(const struct sock_fprog *filter, uint32_t call);
