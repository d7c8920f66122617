// Tells a signal sent to the recorder alone from one sent to its whole process group. Nothing in
// the signal says which, so an idle process in the group is asked whether it got one too.
#pragma once

#include <stdbool.h>

struct signal_witness;

// NULL if it cannot start, which the other functions accept. It ends when the recorder does.
struct signal_witness *signal_witness_start(void);
void signal_witness_stop(struct signal_witness *witness);
bool signal_witness_saw(const struct signal_witness *witness, int signal_number);
