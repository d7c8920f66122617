// A suspended thread stays so when its suspender dies. So a second process, the guard, waits for
// this one to end, and resumes the thread that it then held:
//
//     recorder                          shared page             guard
//     guard_hold(tid, count) ---------> tid, others' count
//     SuspendThread                                             waits for the recorder's end;
//     guard_hold(tid, its result) ----> others' count           if the page has a tid, and that
//     copies; ResumeThread                                      thread's count is above the
//     guard_release ------------------> no tid                  others', resumes it once
//
// The count keeps a thread suspended that the program itself had suspended. It can be out of date,
// since no call both suspends a thread and leaves a record of who did. The guard is this same
// program, with no console, and outside this process's job where that is allowed.
#pragma once

#include "base/error.h"

// Starts the guard unless it runs. Call it before each suspension, and from one thread at a time.
bool guard_ensure(struct error *error);

// `others` is the thread's suspend count apart from this suspension, as last seen.
void guard_hold(uint32_t tid, uint32_t others);
void guard_release(void);
