// The CPUs that a recorded program can be found on.
#pragma once

#include "base/vec.h"

// Each of these appends CPU numbers, in rising order.
// Those of a list as the kernel writes it, such as "0-3,8".
void cpus_parse(const char *list, u32_vec *cpus);
void cpus_online(u32_vec *cpus);
// Those that this process, and so a child of it, now runs on.
void cpus_chosen(u32_vec *cpus);
// Those that it could choose: the online ones of its cpuset. Call it before any thread starts.
void cpus_permitted(u32_vec *cpus);
// Those that another thread may run on. False once it is gone.
bool cpus_of_thread(uint32_t tid, u32_vec *cpus);

// How many CPUs' worth of time a thread's cgroups allow, rounded up; UINT32_MAX for no limit.
uint32_t cpus_quota(uint32_t tid);
// The same from the text of its `cgroup` file, and the folder in which cgroups are mounted.
uint32_t cpus_quota_under(const char *root, const char *groups);
