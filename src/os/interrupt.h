// Requests to end this process: Ctrl-C, SIGTERM, and SIGHUP unless it is ignored. Only the main
// thread calls these.
#pragma once

#include <stdbool.h>

// From now on such a request is kept for interrupt_wait. Returns a descriptor for that, which the
// caller closes.
int interrupt_catch(void);
// Returns when a request has come, or the other end of `lifeline` has closed. Either may be -1.
void interrupt_wait(int caught, int lifeline);
// Forgets the requests that have come, closes `caught`, and lets later ones end the process again.
void interrupt_discard(int caught);

// Whether a request is being kept from this process. Any thread may ask.
bool interrupt_is_pending(void);

// Between these two, Ctrl-C ends this process's children, and this process only at the second.
void interrupt_postpone(void);
void interrupt_allow(void);
