// Tells a signal sent to the recorder alone from one sent to its whole process group. Nothing in
// the signal says which, so an idle process in the group, the listener, is asked whether it got one
// too.
#pragma once

#include <stdbool.h>

struct group_listener;

// NULL if it cannot start, which the other functions accept. It ends when the recorder does.
struct group_listener *group_listener_start(void);
void group_listener_stop(struct group_listener *listener);
bool group_listener_received(const struct group_listener *listener, int signal_number);
