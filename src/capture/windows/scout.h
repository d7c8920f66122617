// A thread that finds the processes to record. A job object tells of each new one at once. But a
// process may leave its job, and one that was already running cannot be put in a job and be taken
// out again, so children are also sought by their parents' ids, a few times a second.
#pragma once

#include "capture/windows/process.h"

struct scout;

// Gets each process once, and takes its handle over.
typedef void scout_report(void *context, HANDLE process);

// Follows the processes that will enter `job`, or else `root`, which it takes over and reports
// before it returns, with its descendants.
struct scout *scout_start(HANDLE job, HANDLE root, scout_report *report, void *context);
// How many of those descendants could not be read.
size_t scout_refusals(const struct scout *scout);
void scout_stop(struct scout *scout);
