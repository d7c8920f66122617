// The CPUs that a recorded program can be found on.
#pragma once

#include "base/vec.h"

// Each of these appends CPU numbers, in rising order.
void cpus_online(u32_vec *cpus);
// Those that this process, and so a child of it, now runs on.
void cpus_chosen(u32_vec *cpus);
// Those that it could choose: the online ones of its cpuset. Call it before any thread starts.
void cpus_permitted(u32_vec *cpus);
